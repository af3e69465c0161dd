package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/verify"
)

// adminHeadStart is how long probes wait for the admin. After that they go ahead, so that a broken backend is found without it.
const adminHeadStart = 500 * time.Millisecond

// AdminRemedy says what to do about a proxy whose admin cannot be read.
const AdminRemedy = `Check proxies.admin, the proxy's "bootstrap --admin", and the firewall.`

// Checker gathers the stages that follow a proxy's ACK: active and verified.
type Checker struct {
	head   func() *head.Head
	gate   *Gate
	strays *Strays
	client *client
}

// Check runs until the proxy has passed or failed the release, or the check's context ends.
func (c *Checker) Check(check *release.Check) {
	if check.ReadAdmin {
		if !c.awaitActive(check) {
			return
		}
		check.Active()
	}
	c.verify(check.Context, check, false)
}

// awaitActive reports whether the admin came to show the release. While it does not, probes can fail the release.
func (c *Checker) awaitActive(check *release.Check) bool {
	ctx, cancel := context.WithCancel(check.Context)
	var probing sync.WaitGroup
	defer probing.Wait()
	defer cancel()

	var warming atomic.Bool
	if len(check.Needs.Probes) > 0 {
		probing.Go(func() {
			loop.Sleep(ctx, adminHeadStart)
			loop.Until(ctx, func() bool { return !warming.Load() })
			c.verify(ctx, check, true)
		})
	}

	_, changesRoutes := check.Needs.Types[snapshot.RDS]
	onlyRoutes := changesRoutes && len(check.Needs.Types) == 1
	return loop.Until(ctx, func() bool {
		found, err := c.findGap(ctx, check)
		// While a cluster or a listener is known to be warming, a probe would judge the old one.
		warming.Store(found.text != "" && !found.static && !onlyRoutes)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			check.Waiting(err.Error(), AdminRemedy)
		case found.introduced:
			check.Failed(found.text, release.StaticRemedy)
		case found.text != "":
			check.Waiting(found.text, `"controlplane nodes diff" shows what the proxy lacks, or what is still warming.`)
		}
		return err == nil && found.text == ""
	})
}

// typesInAdmin leaves out secrets, because the admin shows a rejected secret as active.
var typesInAdmin = []snapshot.Type{snapshot.CDS, snapshot.EDS, snapshot.LDS, snapshot.RDS}

// gap is what an admin lacks of a release. Its text is empty if there is nothing.
type gap struct {
	text       string
	static     bool // It is in a static listener, so no wait ends it.
	introduced bool // The static listeners did fit the config before the release.
}

// findGap reads the proxy's admin once, and says what that lacks of the release.
func (c *Checker) findGap(ctx context.Context, check *release.Check) (gap, error) {
	proxy := adminOf(c.head(), check.Proxy)
	if proxy.origin == "" {
		return gap{}, errors.New("the config gives no admin address for it")
	}
	dump, err := c.client.readConfig(ctx, proxy, resourcesToRead(check, c.head().RecentSets))
	if err != nil {
		return gap{}, err
	}

	// Any set from the release on contains the release. The newest comes last, and says best what is missing.
	text := "the release is not served yet"
	var before *snapshot.Set
	for _, set := range slices.Backward(c.head().RecentSets) {
		if set.Generation < check.Generation {
			before = set
			continue
		}
		if text = firstInactive(set, check, dump); text == "" {
			return findStaticGap(set, before, check, dump), nil
		}
	}
	return gap{text: text}, nil
}

// findStaticGap compares the static listeners with a set that the Envoy has. The set before the release may be nil.
func findStaticGap(set, before *snapshot.Set, check *release.Check, dump verify.Dump) gap {
	group := check.Proxy.Group
	concerned := func(listener snapshot.Resource) bool { return concernsListener(check.Needs, listener) }
	text := describeGaps(staticGaps(set, group, dump, concerned))
	if text == "" {
		return gap{}
	}

	// A later release may have brought the gap, and is then the one to fail.
	isOwnSet := set.Generation == check.Generation
	hadListeners := before != nil && len(before.View(group).Types[snapshot.LDS].Items) > 0
	introduced := isOwnSet && hadListeners && describeGaps(staticGaps(before, group, dump, everyListener)) == ""
	return gap{text: text, static: true, introduced: introduced}
}

// concernsListener reports whether a release changes a listener or its routes.
func concernsListener(needs release.Needs, listener snapshot.Resource) bool {
	return slices.Contains(needs.Types[snapshot.LDS], listener.Name) || slices.Contains(needs.Types[snapshot.RDS], listener.Uses[0])
}

// resourcesToRead returns what [firstInactive] may look at in any of the sets.
// Listeners and routes are read together, since each is judged by the other.
func resourcesToRead(check *release.Check, sets []*snapshot.Set) verify.Wanted {
	wanted := verify.Wanted{}
	for _, t := range typesInAdmin {
		if names, needed := check.Needs.Types[t]; needed {
			wanted[t] = names
		}
	}

	_, needsRoutes := wanted[snapshot.RDS]
	_, needsListeners := wanted[snapshot.LDS]
	if !needsRoutes && !needsListeners {
		return wanted
	}

	listeners := slices.Clone(wanted[snapshot.LDS])
	for _, set := range sets {
		for _, listener := range set.View(check.Proxy.Group).Types[snapshot.LDS].Items {
			if !slices.Contains(listeners, listener.Name) {
				listeners = append(listeners, listener.Name)
			}
		}
	}
	wanted[snapshot.LDS] = listeners
	wanted[snapshot.RDS] = check.Needs.Types[snapshot.RDS]
	return wanted
}

// firstInactive names a needed resource that an Envoy does not have in force as the set has it, or returns "".
func firstInactive(set *snapshot.Set, check *release.Check, dump verify.Dump) string {
	view := set.View(check.Proxy.Group)
	for _, t := range typesInAdmin {
		for _, name := range check.Needs.Types[t] {
			if gap := whyInactive(set, view, dump, t, name); gap != "" {
				return gap
			}
		}
	}

	// Envoy shows a route table as current even when no listener serves it.
	for _, listener := range view.Types[snapshot.LDS].Items {
		if !concernsListener(check.Needs, listener) {
			continue
		}
		if gap := whyInactive(set, view, dump, snapshot.LDS, listener.Name); gap != "" {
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

func whyInactive(set *snapshot.Set, view *snapshot.View, dump verify.Dump, t snapshot.Type, name string) string {
	want, wanted := view.Types[t].Find(name)
	held := dump[t][name]
	state := held.State(want.Stamp)
	switch {
	case want.Discovered():
		return "" // Discovered endpoints may have changed again since the release.
	case wanted && t == snapshot.LDS && hasStandIn(set, name, dump):
		return "" // See findStaticGap.
	case wanted && state != verify.Active:
		return fmt.Sprintf("%s %s is %s", nouns[t], name, state)
	case !wanted && t == snapshot.LDS && held.Active != nil:
		return fmt.Sprintf("the removed listener %s is still active", name)
	}
	return ""
}
