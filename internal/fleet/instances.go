package fleet

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

// One listing sends at most maxDirectRequests verify requests at once, and all of them within directTimeout.
const (
	maxDirectRequests = 64
	directTimeout     = 5 * time.Second
)

// Instances describes each instance of a service, as the server and the proxies see it.
type Instances struct {
	head    func() *head.Head
	roster  *Roster
	gate    *Gate
	catalog *discovery.Catalog
	client  *client
}

// List returns a page of a service's instances, and asks each whether it answers.
func (in *Instances) List(ctx context.Context, name string, p api.ListEndpoints) (api.Endpoints, error) {
	h := in.head()
	name, err := h.ResolveService(name)
	if err != nil {
		return api.Endpoints{}, err
	}
	service := h.Config.Services[name]

	backends := spec.Names(service.Backends)
	if p.Backend != "" {
		backend, err := h.ResolveBackend(name, "backend", p.Backend)
		if err != nil {
			return api.Endpoints{}, err
		}
		backends = []string{backend}
	}

	page := api.Endpoints{Backends: in.gate.Backends(h, name)}
	for _, backend := range backends {
		for _, member := range in.catalog.Members(h.Cluster(name, backend)) {
			if !p.NotReady || !member.IsReady {
				page.Endpoints = append(page.Endpoints, endpointOf(backend, member, page.Backends[backend].Stale != ""))
			}
		}
	}
	page.Endpoints, page.Next = api.Cut(page.Endpoints, p.Page, func(e api.Endpoint) string { return e.Backend + " " + e.Address })
	if p.SkipCheck {
		return page, nil
	}

	hosts := in.readHosts(ctx, h)
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	var requests errgroup.Group
	requests.SetLimit(maxDirectRequests)
	for i := range page.Endpoints {
		endpoint := &page.Endpoints[i]
		seen := hosts[h.Cluster(name, endpoint.Backend)][endpoint.Address]
		requests.Go(func() error {
			var whyNot string
			endpoint.Answering, whyNot = answering(ctx, DirectTo(h, service, endpoint.Address), seen)
			if !strings.Contains(endpoint.Reason, whyNot) {
				endpoint.Reason = strings.TrimPrefix(endpoint.Reason+"; "+whyNot, "; ")
			}
			return nil
		})
	}
	return page, requests.Wait()
}

func endpointOf(backend string, member discovery.Member, stale bool) api.Endpoint {
	return api.Endpoint{
		Backend:  backend,
		Address:  member.Address,
		ID:       member.ID,
		Zone:     member.Zone,
		Weight:   member.Weight,
		Alive:    member.IsAlive,
		Ready:    member.IsReady,
		Restarts: member.Restarts,
		Stale:    stale,
		Reason:   strings.Join(member.Reasons, "; "),
	}
}

// DirectTo returns the way to one instance of a service, with no proxy between.
func DirectTo(h *head.Head, service spec.Service, address string) verify.Instance {
	instance := verify.Instance{Address: address, Service: service}
	if tls := service.UpstreamTLS; tls != nil {
		instance.Client = h.Secrets[spec.Files{Cert: tls.Cert, Key: tls.Key}]
	}
	return instance
}

// answering says whether real requests to an instance succeed; nil means that there have been none.
// It goes by the service's verify if the server is known to reach the instances, and otherwise by the proxies' requests.
func answering(ctx context.Context, instance verify.Instance, seen hostSample) (is *bool, whyNot string) {
	if seen.ejectedBy != "" {
		return new(false), fmt.Sprintf("the proxy %s has ejected it for failing requests", seen.ejectedBy)
	}

	if service := instance.Service; service.CheckedBy(spec.ByControlPlane) && service.Verify != nil {
		err := instance.Answers(ctx)
		if err == nil {
			return new(true), ""
		}
		if ctx.Err() == nil {
			return new(false), err.Error()
		}
	}

	switch {
	case seen.errors > seen.successes:
		return new(false), fmt.Sprintf("%d of its %d requests from proxies have failed", seen.errors, seen.errors+seen.successes)
	case seen.successes > 0:
		return new(true), ""
	}
	return nil, ""
}
