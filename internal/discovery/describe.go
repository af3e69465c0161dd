package discovery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Status is how a backend stands as a whole.
type Status struct {
	// Ready counts the instances that could take traffic. Doubted ones do not count.
	Ready, Listed int
	// Idle means that the proxies have none of its instances: there are none, or it has not taken over yet.
	Idle       bool
	StaleSince time.Time
	Cause      string // Why it is stale, or has not taken over.
	Faults     string // What is wrong with the first few instances.
}

// Member is an instance, and what is known of it. Nil means unknown.
type Member struct {
	Instance
	IsAlive *bool
	IsReady bool
	Reasons []string // For each "no".
}

// Status returns how a cluster stands.
func (c *Catalog) Status(cluster string) Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle()
	p := c.pools[cluster]
	if p == nil {
		return Status{Idle: true} // A config that lacks it is being published.
	}
	s := Status{Listed: len(p.listing.instances), Idle: !p.inForce || len(p.served.Endpoints) == 0, StaleSince: p.listing.staleSince, Cause: p.listing.cause}
	if p.inForce && p.listing.doubtedSince.IsZero() {
		s.Ready = p.ready
	} else if p.inForce {
		s.Ready = min(p.ready, len(p.listing.doubted))
	}
	if !p.listing.known {
		s.Cause = cmp.Or(s.Cause, "the source has not answered yet")
	}
	if kept := len(p.served.Endpoints); !p.inForce && kept > 0 {
		s.Cause = strings.TrimPrefix(fmt.Sprintf("%s; the proxies keep the %d endpoints from before its config changed", s.Cause, kept), "; ")
	}
	s.Faults = p.firstFaults()
	return s
}

func (p *pool) firstFaults() string {
	const most = 3
	var faults []string
	for _, i := range p.listing.instances {
		if fault := cmp.Or(p.unready(i), p.refusedByProxies(i)); fault != "" {
			if faults = append(faults, i.Address+": "+fault); len(faults) == most {
				break
			}
		}
	}
	return strings.Join(faults, "; ")
}

// Members returns a cluster's instances, in order of address.
func (c *Catalog) Members(cluster string) []Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle()
	p := c.pools[cluster]
	if p == nil {
		return nil
	}
	members := make([]Member, len(p.listing.instances))
	for n, i := range p.listing.instances {
		alive, dead := p.alive(i)
		unready := cmp.Or(p.unready(i), p.refusedByProxies(i))
		members[n] = Member{i, alive, unready == "", slices.DeleteFunc([]string{dead, unready}, func(text string) bool { return text == "" })}
	}
	return members
}

// alive goes by the liveness check if there is one, else by the source. A passed readiness check shows it too.
func (p *pool) alive(i Instance) (is *bool, whyNot string) {
	c := cmp.Or(p.checks[i.Address], &check{})
	switch {
	case c.liveness.up:
		return new(true), ""
	case c.liveness.tried && (c.liveness.passed || !c.starting()):
		return new(false), c.liveness.fault
	case i.Dead != "":
		return new(false), i.Dead
	case i.Alive || c.readiness.up:
		return new(true), ""
	}
	return nil, ""
}
