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
		gap, err := c.findGap(ctx, check)
		// While a cluster or a listener is known to be warming, a probe would judge the old one.
		warming.Store(gap != "" && !onlyRoutes)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			check.Waiting(err.Error())
		case gap != "":
			check.Waiting(gap)
		}
		return err == nil && gap == ""
	})
}

// typesInAdmin leaves out secrets, because the admin shows a rejected secret as active.
var typesInAdmin = []snapshot.Type{snapshot.CDS, snapshot.EDS, snapshot.LDS, snapshot.RDS}

// findGap reads the proxy's admin once, and says what that lacks of the release, or returns "".
func (c *Checker) findGap(ctx context.Context, check *release.Check) (string, error) {
	proxy := adminOf(c.head(), check.Proxy)
	if proxy.origin == "" {
		return "", errors.New("the config gives no admin address for it")
	}
	dump, err := c.client.readConfig(ctx, proxy, typesToRead(check.Needs)...)
	if err != nil {
		return "", err
	}

	// Any set from the release on contains the release. The newest comes last, and says best what is missing.
	gap := "the release is not served yet"
	for _, set := range slices.Backward(c.head().RecentSets) {
		if gap != "" && set.Generation >= check.Generation {
			gap = firstInactive(set.View(check.Proxy.Group), check.Needs.Types, dump)
		}
	}
	return gap, nil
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
