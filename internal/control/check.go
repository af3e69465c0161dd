package control

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

// maxRequests bounds the admin reads and probes in flight, over the whole fleet.
const maxRequests = 256

// check gathers the stages after the ACK, for one release on one proxy.
func (c *Controller) check(job *release.Check) {
	if job.ReadAdmin && !retry(job.Context, func() bool { return c.checkActive(job) }) {
		return
	}
	if len(job.Needs.Probes) > 0 {
		c.checkVerified(job)
	}
}

// retry calls try until it reports that it is done, and reports whether it did.
// The pause is a fraction of the time spent, so a short lag costs little more than itself.
func retry(ctx context.Context, try func() bool) bool {
	for start := time.Now(); ctx.Err() == nil; {
		if try() {
			return true
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Millisecond+time.Since(start)/4, time.Second)):
		}
	}
	return false
}

func (c *Controller) checkActive(job *release.Check) bool {
	origin := c.head.Load().config.Proxies.Of(job.Proxy.ID, job.Proxy.Address).Admin
	if origin == "" {
		job.Waiting("the config gives no admin address for it")
		return false
	}
	var types []snapshot.Type
	for t := range job.Needs.Types {
		if t != snapshot.SDS { // The admin shows a rejected secret as active.
			types = append(types, t)
		}
	}
	if slices.Contains(types, snapshot.RDS) && !slices.Contains(types, snapshot.LDS) {
		types = append(types, snapshot.LDS)
	}
	dump, err := c.readAdmin(job.Context, origin, job.Proxy.ID, types...)
	if err != nil {
		if job.Context.Err() == nil {
			job.Waiting(err.Error())
		}
		return false
	}
	// Any set from the release on contains it. The newest says best what is missing.
	gap := ""
	for _, set := range slices.Backward(c.head.Load().recent) {
		if set.Generation < job.Generation {
			continue
		}
		if gap = inactive(set.View(job.Proxy.Group), job.Needs.Types, dump); gap == "" {
			job.Active()
			return true
		}
	}
	job.Waiting(gap)
	return false
}

func (c *Controller) readAdmin(ctx context.Context, origin, node string, types ...snapshot.Type) (verify.Dump, error) {
	if err := c.requests.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.requests.Release(1)
	return c.network.ReadConfig(ctx, origin, node, types...)
}

var nouns = map[snapshot.Type]string{
	snapshot.CDS: "the cluster", snapshot.EDS: "the endpoint list of", snapshot.LDS: "the listener", snapshot.RDS: "the route table",
}

// inactive names a needed resource that an Envoy does not have in force as the view has it, or returns "".
func inactive(view *snapshot.View, needs map[snapshot.Type][]string, dump verify.Dump) string {
	gap := func(t snapshot.Type, name string) string {
		want, wanted := view.Types[t].Find(name)
		held := dump[t][name]
		switch state := held.State(want.Stamp); {
		case want.Discovered(): // They may have changed again.
		case wanted && state != verify.Active:
			return fmt.Sprintf("%s %s is %s", nouns[t], name, state)
		case !wanted && t == snapshot.LDS && held.Active != nil:
			return fmt.Sprintf("the removed listener %s is still active", name)
		}
		return ""
	}
	for _, t := range spec.Names(nouns) {
		for _, name := range needs[t] {
			if text := gap(t, name); text != "" {
				return text
			}
		}
	}
	// Envoy shows a route table as current even when no listener serves it.
	for _, listener := range view.Types[snapshot.LDS].Items {
		if slices.Contains(needs[snapshot.RDS], listener.Uses[0]) {
			if text := gap(snapshot.LDS, listener.Name); text != "" {
				return text
			}
		}
	}
	return ""
}
