package main

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"
)

// The types, in the order in which a starting Envoy asks for them.
const (
	cds = iota
	eds
	lds
	rds
	everything // On a new stream.
)

var typeURLs = [...]string{resource.ClusterType, resource.EndpointType, resource.ListenerType, resource.RouteType}

// proxy is a simulated Envoy. It subscribes and replies as a real one does, and applies nothing.
type proxy struct {
	fleet   *Fleet
	number  int
	source  net.Addr             // Where its connections come from. Nil leaves that to the kernel.
	link    atomic.Pointer[link] // Nil once the fleet has cut it.
	renamed atomic.Int64         // How often it has taken a new id.

	accepted, received [len(typeURLs)]string
	counted            *race
}

func encode(message proto.Message) []byte {
	encoded, _ := proto.Marshal(message) // Only text that is not UTF-8 fails.
	return encoded
}

func (p *proxy) id() string { return fmt.Sprintf("simulated-%d-%d", p.number, p.renamed.Load()) }

func (p *proxy) run() {
	for {
		l, err := dial(p.source, p.fleet.addresses[p.number%len(p.fleet.addresses)])
		if err == nil {
			p.link.Store(l)
			p.converse(l)
			_ = l.conn.Close()
		}
		if p.link.Swap(nil) != nil || err != nil {
			p.fleet.dropped.Add(1)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (p *proxy) reconnect() {
	if l := p.link.Swap(nil); l != nil {
		_ = l.conn.Close()
	}
}

func (p *proxy) converse(l *link) {
	var asked, answered [len(typeURLs)]bool
	node := &corev3.Node{Id: p.id(), Cluster: "default", UserAgentName: "simulated"}
	ask := func(t int, request *discoveryv3.DiscoveryRequest) {
		request.Node, request.VersionInfo, node, asked[t] = node, p.accepted[t], nil, true
		l.queue(encode(request), p.fleet.subscriptions[t])
	}
	for t := range typeURLs {
		if t == cds || p.accepted[t] != "" {
			ask(t, &discoveryv3.DiscoveryRequest{})
		}
	}
	for {
		version, typeURL, nonce := l.response()
		if l.err != nil {
			return
		}
		t, reply := slices.Index(typeURLs[:], typeURL), &discoveryv3.DiscoveryRequest{ResponseNonce: nonce}
		switch fault := p.fleet.fault.Load(); {
		case fault != nil && p.number%100 == nacking:
			reply.ErrorDetail = &status.Status{Message: "this simulated proxy rejects everything"}
		case fault != nil && p.number%100 == stalled:
			<-*fault
			fallthrough
		default:
			p.accepted[t] = version
		}
		ask(t, reply)
		if t < rds && !asked[t+1] {
			ask(t+1, &discoveryv3.DiscoveryRequest{})
		}
		l.flush()
		if t == rds { // The library's example also gives routes a new version when only endpoints change.
			version, _, _ = strings.Cut(version, "-")
		}
		if version != p.received[t] {
			p.received[t] = version
			p.finish(t)
		}
		if first := !answered[t]; first {
			if answered[t] = true; !slices.Contains(answered[:], false) {
				p.finish(everything)
			}
		}
	}
}

func (p *proxy) finish(goal int) {
	r := p.fleet.race.Load()
	if r.goal == goal && r != p.counted && (!r.faulty || p.number%100 > nacking) {
		if p.counted = r; r.left.Add(-1) == 0 {
			r.end <- time.Now()
		}
	}
}
