package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/verify"
)

// StaticGap is something that a static listener lacks for the config. Only a new bootstrap can mend it.
type StaticGap struct {
	Listener string // The static listener.
	Problem  string // What follows its name in a sentence.
	Desired  any    // What the bootstrap should have, if that can be shown.
	Minor    bool   // It keeps no release from being proven.
}

func (g StaticGap) String() string {
	return fmt.Sprintf("%s%.100q %s", release.StaticGapPrefix, g.Listener, g.Problem)
}

// ListenerGaps reads a proxy's admin. It returns the listeners that the proxy has in no form, and what its static listeners lack.
// The config must give the admin's address.
func (r *Roster) ListenerGaps(ctx context.Context, h *head.Head, proxy release.Proxy) (missing []string, gaps []StaticGap, err error) {
	dump, err := r.client.readConfig(ctx, adminOf(h, proxy), verify.AllOf(snapshot.LDS, snapshot.RDS))
	if err != nil {
		return nil, nil, err
	}
	for _, listener := range h.Set.View(proxy.Group).Types[snapshot.LDS].Items {
		if _, isDynamic := dump[snapshot.LDS][listener.Name]; !isDynamic && !hasStandIn(h.Set, listener.Name, dump) {
			missing = append(missing, listener.Name)
		}
	}
	return missing, staticGaps(h.Set, proxy.Group, dump, everyListener), nil
}

func everyListener(snapshot.Resource) bool { return true }

// staticGaps compares an Envoy's static listeners with the chosen listeners of its group. The dump must have listeners and routes.
func staticGaps(set *snapshot.Set, group string, dump verify.Dump, chosen func(snapshot.Resource) bool) (gaps []StaticGap) {
	view := set.View(group)
	for _, static := range dump.StaticListeners() {
		c := &staticComparison{static: static}
		for _, listener := range view.Types[snapshot.LDS].Items {
			if chosen(listener) {
				c.compareListener(set, listener, dump)
			}
		}
		c.findDroppedTables(view, dump)
		gaps = append(gaps, c.gaps...)
	}
	return gaps
}

// standsIn reports whether a static listener has the address of a listener that the Envoy did not take over xDS.
func standsIn(static verify.StaticListener, set *snapshot.Set, listener string, dump verify.Dump) bool {
	if _, isDynamic := dump[snapshot.LDS][listener]; isDynamic {
		return false
	}
	has, wanted := static.Address, set.AddressOf(listener)
	sharesIP := has.Addr() == wanted.Addr() || has.Addr().IsUnspecified() || wanted.Addr().IsUnspecified()
	return has.Port() == wanted.Port() && sharesIP
}

// hasStandIn reports whether a static listener takes the place of a listener. It may still have gaps.
func hasStandIn(set *snapshot.Set, listener string, dump verify.Dump) bool {
	return slices.ContainsFunc(dump.StaticListeners(), func(static verify.StaticListener) bool { return standsIn(static, set, listener, dump) })
}

// staticComparison collects the gaps of one static listener.
type staticComparison struct {
	static verify.StaticListener
	gaps   []StaticGap
}

// add records a gap once, however many filter chains have it.
func (c *staticComparison) add(gap StaticGap) {
	gap.Listener = c.static.Name()
	if !slices.ContainsFunc(c.gaps, func(other StaticGap) bool { return other.Problem == gap.Problem }) {
		c.gaps = append(c.gaps, gap)
	}
}

func (c *staticComparison) addPart(part snapshot.Part, format string) {
	gap := StaticGap{Problem: fmt.Sprintf(format, part.Name)}
	if !part.Raw {
		gap.Desired = part.Value
	}
	c.add(gap)
}

// compareListener checks each filter chain that uses a listener's routes, on whatever port, since it serves the listener's policies too.
func (c *staticComparison) compareListener(set *snapshot.Set, listener snapshot.Resource, dump verify.Dump) {
	table := listener.Uses[0]
	chains := slices.DeleteFunc(slices.Clone(c.static.Chains), func(chain verify.Chain) bool { return chain.Table != table })
	takesItsPlace := standsIn(c.static, set, listener.Name, dump)
	if takesItsPlace && (len(chains) == 0 || len(chains) < len(c.static.Chains)) {
		c.add(StaticGap{Problem: fmt.Sprintf("does not take the route table %s over ADS in each of its filter chains", table)})
	}
	if len(chains) == 0 {
		return
	}

	needs := set.NeedsOf(listener.Name)
	c.compareFilters("listener filter", needs.ListenerFilters, c.static.List("listener_filters"))
	c.compareFields(needs.ListenerFields, c.static.Object)
	for _, chain := range chains {
		c.compareFilters("network filter", needs.NetworkFilters, chain.List("filters"))
		c.compareFilters("HTTP filter", needs.HTTPFilters, chain.HTTP.List("http_filters"))
		c.compareFields(needs.HTTPFields, chain.HTTP)
		c.compareTLS(needs, chain)

		if probe := needs.ProbeFilter; probe != nil && indexOfFilter(chain.HTTP.List("http_filters"), probe.Name) < 0 {
			problem := fmt.Sprintf("lacks the HTTP filter %s, so a rollout would count probes as users' requests", probe.Name)
			c.add(StaticGap{Problem: problem, Desired: probe.Value, Minor: true})
		}
	}
}

// compareFilters goes by name, because that is how a route finds a filter.
func (c *staticComparison) compareFilters(kind string, needed []snapshot.Part, filters []verify.Object) {
	previous := -1
	for _, part := range needed {
		i := indexOfFilter(filters, part.Name)
		switch {
		case i < 0:
			c.addPart(part, "lacks the "+kind+" %s")
		case !sameJSON(part.Value, map[string]any(filters[i])):
			c.addPart(part, "has other settings in the "+kind+" %s")
		case i < previous:
			c.addPart(part, "has the "+kind+" %s too early in the list")
		default:
			previous = i
		}
	}
}

func indexOfFilter(filters []verify.Object, name string) int {
	return slices.IndexFunc(filters, func(filter verify.Object) bool { return filter.Text("name") == name })
}

func (c *staticComparison) compareFields(needed []snapshot.Part, object verify.Object) {
	for _, part := range needed {
		switch {
		case sameJSON(part.Value, object[part.Name]):
		case part.Value == nil:
			c.addPart(part, "must not set %s")
		default:
			c.addPart(part, "needs another value of %s")
		}
	}
}

func (c *staticComparison) compareTLS(needs snapshot.ListenerNeeds, chain verify.Chain) {
	context := chain.At("transport_socket", "typed_config", "common_tls_context")
	switch {
	case needs.TLS && context == nil:
		c.add(StaticGap{Problem: "has a filter chain without TLS"})
	case needs.OnlyTLS13 && context.At("tls_params").Text("tls_minimum_protocol_version") != "TLSv1_3":
		c.add(StaticGap{Problem: "allows versions of TLS before 1.3"})
	}
}

// findDroppedTables finds the route tables that have left the config. A static listener goes on serving them as they last were.
func (c *staticComparison) findDroppedTables(view *snapshot.View, dump verify.Dump) {
	for _, chain := range c.static.Chains {
		_, isDesired := view.Types[snapshot.RDS].Find(chain.Table)
		wasServed := textOf(dump[snapshot.RDS][chain.Table].Active) != ""
		if wasServed && !isDesired {
			c.add(StaticGap{Problem: fmt.Sprintf("still serves the route table %.100q, which its group no longer has", chain.Table)})
		}
	}
}

// sameJSON compares a value with what an admin shows of it. The admin hides secrets, and those count as equal.
func sameJSON(desired, shown any) bool {
	switch shown := shown.(type) {
	case map[string]any:
		fields, isObject := desired.(map[string]any)
		return isObject && maps.EqualFunc(fields, shown, sameJSON)
	case []any:
		items, isList := desired.([]any)
		return isList && slices.EqualFunc(items, shown, sameJSON)
	case string:
		const hiddenText, hiddenBytes = "[redacted]", "W3JlZGFjdGVkXQ=="
		return desired == shown || (desired != nil && (shown == hiddenText || shown == hiddenBytes))
	}
	return desired == shown
}

// describeGaps names the first gap that is not minor, and counts the others. It is "" if there is none.
func describeGaps(gaps []StaticGap) string {
	var texts []string
	for _, gap := range gaps {
		if !gap.Minor {
			texts = append(texts, gap.String())
		}
	}
	if len(texts) > 1 {
		return fmt.Sprintf("%s, and has %d more gaps", texts[0], len(texts)-1)
	}
	return strings.Join(texts, "")
}
