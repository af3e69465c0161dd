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
	// Ready counts the instances that could take traffic. An instance that is only kept,
	// for the grace period or because its checks get no answer, does not count.
	Ready, Listed int
	// Idle means that the proxies have none of its instances: there are none, or none has been ready since its config changed.
	Idle       bool
	StaleSince time.Time
	Cause      string // Why it is stale, or why its new config is not in use yet.
	Faults     string // What is wrong with the first few instances.
}

// Member is an instance, and what is known of it. Nil means unknown.
type Member struct {
	Instance
	IsAlive *bool
	IsReady bool
	// IsBackup is true while instances of a better priority get all the requests.
	IsBackup bool
	Reasons  []string // Why it is not alive, and why it is not ready.
}

// Status returns how a cluster stands.
func (c *Catalog) Status(cluster string) Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.updateDirtyPools()

	p := c.pools[cluster]
	if p == nil {
		return Status{Idle: true} // A config without this cluster is being published.
	}
	status := Status{
		Ready:      p.readyCount(),
		Listed:     len(p.listing.instances),
		Idle:       !p.active || len(p.served.Endpoints) == 0,
		StaleSince: p.listing.staleSince,
		Cause:      p.cause(),
		Faults:     p.firstFaults(),
	}
	if p.cutOff() {
		since, cause := p.outage()
		status.Ready = 0
		status.StaleSince = cmp.Or(status.StaleSince, since)
		status.Cause = strings.TrimPrefix(status.Cause+"; "+cause, "; ")
	}
	return status
}

func (p *pool) readyCount() int {
	switch {
	case !p.active:
		return 0
	case p.listing.suspectSince.IsZero():
		return p.ready
	}
	return min(p.ready, len(p.listing.suspect))
}

// cause says why the pool is stale or not active, or returns "".
func (p *pool) cause() string {
	cause := p.listing.cause
	if cause == "" && !p.listing.known {
		cause = "the source has not answered yet"
	}
	if p.active || len(p.served.Endpoints) == 0 {
		return cause
	}

	if cause != "" {
		cause += "; "
	}
	return cause + fmt.Sprintf("the proxies keep the %d endpoints from before its config changed", len(p.served.Endpoints))
}

func (p *pool) firstFaults() string {
	const maxFaults = 3
	var faults []string
	for _, i := range p.listing.instances {
		if fault := cmp.Or(p.unready(i), p.refusedByProxies(i)); fault != "" {
			faults = append(faults, i.Address+": "+fault)
		}
		if len(faults) == maxFaults {
			break
		}
	}
	return strings.Join(faults, "; ")
}

// Members returns a cluster's instances, in order of address.
func (c *Catalog) Members(cluster string) []Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.updateDirtyPools()
	p := c.pools[cluster]
	if p == nil {
		return nil
	}
	priority := p.bestPriority()
	members := make([]Member, len(p.listing.instances))
	for n, i := range p.listing.instances {
		alive, whyDead := p.alive(i)
		whyUnready := cmp.Or(p.unready(i), p.refusedByProxies(i))
		reasons := slices.DeleteFunc([]string{whyDead, whyUnready}, func(text string) bool { return text == "" })
		members[n] = Member{Instance: i, IsAlive: alive, IsReady: whyUnready == "", IsBackup: i.Priority > priority, Reasons: reasons}
	}
	return members
}

// alive reports whether an instance is alive, or nil if that is unknown. The liveness check decides
// if there is one, and otherwise the source. A passed readiness check also shows that the instance is alive.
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
