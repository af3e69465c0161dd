package server

import (
	"context"

	"k8s.io/klog/v2"

	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/discovery/dns"
	"example.com/controlplane/internal/discovery/kubernetes"
	"example.com/controlplane/internal/discovery/nacos"
	"example.com/controlplane/internal/spec"
)

// sources hands each backend to the client of its source.
func (o Options) sources() discovery.Options {
	klog.SetSlogLogger(o.Log.With("from", "client-go"))
	cluster := &kubernetes.Source{Kubeconfig: o.Kubeconfig}
	watch := func(ctx context.Context, backend spec.Backend, report discovery.Report) {
		if backend.Kubernetes != nil {
			cluster.Watch(ctx, backend, report)
		} else {
			nacos.Source{Read: certs.Dir(o.Certs).Read}.Watch(ctx, backend, report)
		}
	}
	return discovery.Options{EmptyGracePeriod: o.EmptyGracePeriod, Watch: watch, NewLookup: dns.Source{Servers: o.DNS}.NewLookup}
}
