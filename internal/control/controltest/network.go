package controltest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/verify"
)

// Fault is how an instance answers.
type Fault int

// The faults.
const (
	Healthy Fault = iota
	Answers500
	Hangs
	Dead
	BreaksOff // It sends 200, and dies in the body.
	Flaky     // Every third reply is a 500, starting with the second.
	Shunned   // It answers a probe that names it, and the proxies send it nothing else, as after a failed raw health check.
)

// Network is the simulated way to the proxies, and to the instances behind them.
type Network struct {
	mu        sync.Mutex
	proxies   []*Proxy
	started   int
	faults    map[string]Fault    // By the instance's address.
	probes    map[string]int      // Likewise.
	revisions map[string][]string // Likewise.
	dialed    int
	balanced  int // The probes that named no instance.
}

func newNetwork() *Network {
	return &Network{faults: map[string]Fault{}, probes: map[string]int{}, revisions: map[string][]string{}}
}

// Break sets how an instance answers from now on.
func (n *Network) Break(address string, fault Fault) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.faults[address] = fault
}

// Add puts a proxy on the network.
func (n *Network) Add(p *Proxy) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.started++
	p.Address = cmp.Or(p.Address, fmt.Sprintf("10.1.%d.%d", n.started/256, n.started%256))
	n.proxies = append(n.proxies, p)
}

// Remove takes a proxy off the network, and so out of the sight of [Site.Start].
func (n *Network) Remove(p *Proxy) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.proxies = slices.DeleteFunc(n.proxies, func(other *Proxy) bool { return other == p })
}

func (n *Network) all() []*Proxy {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.proxies)
}

// dial returns the proxy at an origin. Proxies that share an address take turns.
func (n *Network) dial(origin string, admin bool) (*Proxy, error) {
	address, err := url.Parse(origin)
	if err != nil {
		return nil, err
	}
	there := slices.DeleteFunc(n.all(), func(p *Proxy) bool { return p.Address != address.Hostname() })
	if len(there) == 0 {
		return nil, syscall.ECONNREFUSED
	}
	n.mu.Lock()
	n.dialed++
	p := there[n.dialed%len(there)]
	n.mu.Unlock()

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.unreachable:
		return nil, syscall.ETIMEDOUT
	case (admin && p.adminDown) || (!admin && p.portDown):
		return nil, syscall.ECONNREFUSED
	}
	return p, nil
}

// ReadConfig shows the wanted resources that the proxy has accepted as active.
func (n *Network) ReadConfig(_ context.Context, origin, _ string, wanted verify.Wanted) (verify.Dump, error) {
	p, err := n.dial(origin, true)
	if err != nil {
		return nil, err
	}
	dump := verify.Dump{}
	for t, resources := range p.Holds() {
		names, isWanted := wanted[t]
		if !isWanted {
			continue
		}
		dump[t] = map[string]verify.Held{}
		for _, item := range resources.Items {
			if len(names) == 0 || slices.Contains(names, item.Name) {
				dump[t][item.Name] = verify.Held{Active: &item.Stamp}
			}
		}
	}
	return dump, nil
}

// ReadHosts shows the proxy's endpoints. A broken instance fails the proxy's health check.
func (n *Network) ReadHosts(_ context.Context, origin, _ string) (map[string]map[string]verify.Host, error) {
	p, err := n.dial(origin, true)
	if err != nil {
		return nil, err
	}
	endpoints := p.Holds()[snapshot.EDS]
	if endpoints == nil {
		return nil, nil
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	clusters := map[string]map[string]verify.Host{}
	for _, item := range endpoints.Items {
		clusters[item.Name] = map[string]verify.Host{}
		for address := range strings.FieldsSeq(item.Stamp) {
			clusters[item.Name][address] = verify.Host{FailsCheck: n.faults[address] != Healthy}
		}
	}
	return clusters, nil
}

// ReadStats returns the stats that the test has set, and the version of each route table.
func (n *Network) ReadStats(_ context.Context, origin, _ string, clusters []string) (verify.Sample, error) {
	p, err := n.dial(origin, true)
	if err != nil {
		return verify.Sample{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	values := maps.Clone(p.stats)
	for _, cluster := range clusters {
		values["cluster."+cluster+".membership_total"] = 1
	}
	if routes := p.held[snapshot.RDS]; routes != nil {
		for _, table := range routes.Items {
			values["http.main.rds."+table.Name+".version"] = float64(xxhash.Sum64String(routes.Version.String()))
		}
	}
	return verify.Sample{Values: values, Running: true}, nil
}
