package main

import (
	"fmt"
	"io"
	"net/rpc"
	"os"
	"sync/atomic"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
)

// In each hundred proxies, the two that a fault strikes.
const stalled, nacking = 0, 1

// Fleet is the simulated proxies. The bench calls its exported methods over the process's standard input and output.
type Fleet struct {
	addresses     []string
	subscriptions [len(typeURLs)][]byte // The encoded type and names that end each request.
	proxies       []*proxy
	next          int // The proxy that reconnects next.

	race    atomic.Pointer[race]
	fault   atomic.Pointer[chan struct{}] // Closed at its end.
	dropped atomic.Int64
}

// race ends when each sound proxy has ACKed something new.
type race struct {
	goal   int
	faulty bool
	left   atomic.Int64
	end    chan time.Time
}

// Setup describes a fleet.
type Setup struct {
	Addresses         []string // The proxies are spread over them.
	Proxies, Services int
	ProbePort         string // If it is set, each proxy answers probes on this port of its own address.
}

// Outcome is how a race ended.
type Outcome struct {
	LastACK time.Time
	Dropped int64 // The streams that have ended unplanned, ever.
}

type pipes struct {
	io.ReadCloser
	io.Writer
}

func serveFleet() {
	_ = rpc.Register(&Fleet{}) // It fails only for a type with no methods to call.
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
}

// Start connects the proxies, in a race for everything.
func (f *Fleet) Start(s Setup, _ *bool) error {
	clusters := clusterNames(s.Services)
	for t, names := range [][]string{cds: nil, eds: clusters, lds: nil, rds: {routeTable}} {
		f.subscriptions[t] = encode(&discoveryv3.DiscoveryRequest{TypeUrl: typeURLs[t], ResourceNames: names})
	}
	f.addresses = s.Addresses
	for number := range s.Proxies {
		p := &proxy{fleet: f, number: number}
		if s.ProbePort != "" {
			if err := p.answerProbes(s.ProbePort); err != nil {
				return err
			}
		}
		f.proxies = append(f.proxies, p)
	}
	err := f.Race(everything, nil)
	for _, p := range f.proxies {
		go p.run()
	}
	return err
}

// Race starts to count the proxies that reach a goal.
func (f *Fleet) Race(goal int, _ *bool) error {
	r := &race{goal: goal, faulty: f.fault.Load() != nil, end: make(chan time.Time, 1)}
	for _, p := range f.proxies {
		if !r.faulty || p.number%100 > nacking {
			r.left.Add(1)
		}
	}
	f.race.Store(r)
	return nil
}

// Await returns once the race is over.
func (f *Fleet) Await(limit time.Duration, o *Outcome) error {
	select {
	case r := <-f.race.Load().end:
		*o = Outcome{r, f.dropped.Load()}
		return nil
	case <-time.After(limit):
		return fmt.Errorf("%d proxies have not ACKed in %s", f.race.Load().left.Load(), limit)
	}
}

// Reconnect cuts the connections of the next few proxies.
func (f *Fleet) Reconnect(count int, _ *bool) error {
	for range count {
		f.proxies[f.next].reconnect()
		f.next = (f.next + 1) % len(f.proxies)
	}
	return nil
}

// Replace is like Reconnect, but each proxy comes back under a new id.
func (f *Fleet) Replace(count int, _ *bool) error {
	for i := range count {
		f.proxies[(f.next+i)%len(f.proxies)].renamed.Add(1)
	}
	return f.Reconnect(count, nil)
}

// Fault makes 1% of the proxies stall and 1% NACK everything, or ends that.
func (f *Fleet) Fault(on bool, _ *bool) error { //nolint:unparam // net/rpc asks for the result.
	if on {
		f.fault.Store(new(make(chan struct{})))
	} else {
		close(*f.fault.Swap(nil))
	}
	return nil
}
