package fleet

import (
	"fmt"
	"slices"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/verify"
)

// Checker gathers the stages that follow a proxy's ACK: active and verified.
type Checker struct {
	head   func() *head.Head
	gate   *Gate
	client *client
}

// Check runs until the proxy has passed or failed the release, or the check's context ends.
func (c *Checker) Check(check *release.Check) {
	if check.ReadAdmin && !loop.Until(check.Context, func() bool { return c.checkActive(check) }) {
		return
	}
	if len(check.Needs.Probes) > 0 {
		c.checkVerified(check)
	}
}

// typesInAdmin leaves out secrets, because the admin shows a rejected secret as active.
var typesInAdmin = []snapshot.Type{snapshot.CDS, snapshot.EDS, snapshot.LDS, snapshot.RDS}

// checkActive reads the proxy's admin once, and reports whether that shows the release.
func (c *Checker) checkActive(check *release.Check) bool {
	proxy := adminOf(c.head(), check.Proxy)
	if proxy.origin == "" {
		check.Waiting("the config gives no admin address for it")
		return false
	}

	dump, err := c.client.readConfig(check.Context, proxy, typesToRead(check.Needs)...)
	if err != nil {
		if check.Context.Err() == nil {
			check.Waiting(err.Error())
		}
		return false
	}

	// Any set from the release on contains the release. The newest comes last, and says best what is missing.
	gap := ""
	for _, set := range slices.Backward(c.head().RecentSets) {
		if set.Generation < check.Generation {
			continue
		}
		gap = firstInactive(set.View(check.Proxy.Group), check.Needs.Types, dump)
		if gap == "" {
			check.Active()
			return true
		}
	}
	check.Waiting(gap)
	return false
}

func typesToRead(needs release.Needs) []snapshot.Type {
	_, needsRoutes := needs.Types[snapshot.RDS]
	return slices.DeleteFunc(slices.Clone(typesInAdmin), func(t snapshot.Type) bool {
		_, needed := needs.Types[t]
		return !needed && (t != snapshot.LDS || !needsRoutes)
	})
}

// firstInactive names a needed resource that an Envoy does not have in force as the view has it, or returns "".
func firstInactive(view *snapshot.View, needs map[snapshot.Type][]string, dump verify.Dump) string {
	for _, t := range typesInAdmin {
		for _, name := range needs[t] {
			if gap := whyInactive(view, dump, t, name); gap != "" {
				return gap
			}
		}
	}

	// Envoy shows a route table as current even when no listener serves it.
	for _, listener := range view.Types[snapshot.LDS].Items {
		if !slices.Contains(needs[snapshot.RDS], listener.Uses[0]) {
			continue
		}
		if gap := whyInactive(view, dump, snapshot.LDS, listener.Name); gap != "" {
			return gap
		}
	}
	return ""
}

var nouns = map[snapshot.Type]string{
	snapshot.CDS: "the cluster",
	snapshot.EDS: "the endpoint list of",
	snapshot.LDS: "the listener",
	snapshot.RDS: "the route table",
}

func whyInactive(view *snapshot.View, dump verify.Dump, t snapshot.Type, name string) string {
	want, wanted := view.Types[t].Find(name)
	held := dump[t][name]
	state := held.State(want.Stamp)
	switch {
	case want.Discovered():
		return "" // Discovered endpoints may have changed again since the release.
	case wanted && state != verify.Active:
		return fmt.Sprintf("%s %s is %s", nouns[t], name, state)
	case !wanted && t == snapshot.LDS && held.Active != nil:
		return fmt.Sprintf("the removed listener %s is still active", name)
	}
	return ""
}
