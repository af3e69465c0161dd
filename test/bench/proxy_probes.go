package main

import (
	"net"
	"net/http"

	"example.com/controlplane/internal/spec"
)

// answerProbes gives the proxy an address of its own on loopback, where it answers as an Envoy with healthy backends does.
func (p *proxy) answerProbes(port string) error {
	ip := net.IPv4(127, 200, byte(p.number/250), byte(1+p.number%250))
	listener, err := net.Listen("tcp", net.JoinHostPort(ip.String(), port))
	if err != nil {
		return err
	}
	p.source = &net.TCPAddr{IP: ip}
	go func() { _ = http.Serve(listener, p) }() // The server's probes would show a failure.
	return nil
}

// ServeHTTP says that a probe reached the cluster and the instance that it asks for.
func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(spec.NodeHeader, p.id())
	w.Header().Set(spec.ClusterHeader, r.Header.Get(spec.ClusterHeader))
	w.Header().Set(spec.InstanceHeader, r.Header.Get(spec.InstanceHeader))
	w.Header().Set(spec.DetailsHeader, "via_upstream")
}
