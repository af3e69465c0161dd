package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

// The promises of docs/architecture.md.
const (
	noLostRequest = "1 and 8, no request is lost to a release or to the control plane's death"
	evidence      = "2, no claim without evidence"
	storedFirst   = "3, what is served was stored first"
	oneContent    = "4, a version never names two contents"
	noOverwrite   = "5, a slow writer never overwrites a newer one"
	neverEmpty    = "6, stale beats empty"
	noResend      = "7, one bad proxy hurts no other"
)

// verdict reports the first breach of each promise.
type verdict struct {
	t      testing.TB
	seed   uint64
	broken map[string]bool
}

func (v verdict) expect(kept bool, promise, format string, args ...any) {
	if !kept && !v.broken[promise] {
		v.broken[promise] = true
		v.t.Errorf("SEED=%d broke promise %s: %s", v.seed, promise, fmt.Sprintf(format, args...))
	}
}

// ledger is the stored history at the end.
type ledger struct {
	releases []release.Release // Oldest first.
	byReason map[string]release.Release
	live     map[uint64]string // Of "book", by generation.
}

func (w *world) check() {
	h, c := w.history, w.cluster
	v := verdict{c.t, h.seed, map[string]bool{}}
	start := time.Now()
	stored := v.readLedger(c)
	c.t.Logf("read the history in %.1f s", time.Since(start).Seconds())
	v.expect(len(h.lost) == 0, noLostRequest, "%d failed, such as %q", len(h.lost), h.lost[:min(3, len(h.lost))])
	v.expect(len(h.unacked) == 0, evidence, "%q", h.unacked[:min(3, len(h.unacked))])
	found, lists := h.wire.lacking("pool_blue", c.address("one"), c.address("two"))
	v.expect(found == "", neverEmpty, "%s", found)
	responses := v.checkWire(&h.wire, stored)
	counts := v.checkCalls(h.calls, stored)
	v.checkClaims(w.truth, &w.said, h.calls, stored)
	c.t.Logf("%d releases, %d requests, %d responses on the wire, %d endpoint lists; calls: %d answered, %d stale, %d refused, %d unknown",
		len(stored.live), h.requests.Load(), responses, lists, counts[made], counts[stale], counts[refused], counts[unknown])
	require.NotContains(c.t, []int{lists, responses, counts[made], int(h.requests.Load())}, 0, "there was nothing to check")
}

func (v verdict) readLedger(c *cluster) ledger {
	var all []release.Release
	for query := "/releases?limit=100"; query != ""; {
		var page api.Releases
		eventually(v.t, "the history can be read", func() bool {
			return slices.ContainsFunc(c.replicas, func(r *replica) bool {
				a, _ := withTimeout(r.site, patience).try("GET "+query, "")
				return a.status == 200 && json.Unmarshal([]byte(a.body), &page) == nil
			})
		})
		if all, query = append(all, page.Releases...), ""; page.Next != "" {
			query = "/releases?limit=100&next=" + page.Next
		}
	}
	stored, live := ledger{byReason: map[string]release.Release{}, live: map[uint64]string{}}, "blue"
	for i := range all {
		r := all[len(all)-1-i]
		earlier, twice := stored.byReason[r.Reason]
		v.expect(r.Generation == uint64(i+1), noOverwrite, "the history has a gap before %s", r.Version)
		v.expect(!twice, noOverwrite, "one idempotency key made both %s and %s", earlier.Version, r.Version)
		stored.releases = append(stored.releases, r)
		if r.Kind == release.Switch && r.Service == "book" {
			live = r.Backend
		}
		stored.byReason[r.Reason], stored.live[r.Generation] = r, live
	}
	return stored
}

func (v verdict) checkWire(w *wire, stored ledger) (responses int) {
	contents := map[[4]string][]byte{}
	w.each(func(c *conversation) {
		has, rejected, last := map[string]uint64{}, map[string]string{}, map[string]string{}
		for _, m := range c.messages {
			if t := m.request.GetTypeUrl(); m.request != nil {
				if has[t] = max(has[t], generationOf(m.request.GetVersionInfo())); m.request.GetErrorDetail() != nil {
					rejected[t] = last[t]
				}
				continue
			}
			t, version := m.response.GetTypeUrl(), m.response.GetVersionInfo()
			responses, last[t] = responses+1, version
			v.expect(generationOf(version) >= has[t], noOverwrite, "%s had v%d of %s, and was sent %s", c.proxy, has[t], t, version)
			v.expect(rejected[t] != version, noResend, "%s rejected %s, and was sent it again", c.proxy, version)
			for _, item := range m.response.GetResources() {
				_, _, tag := protowire.ConsumeTag(item.GetValue())
				name, _ := protowire.ConsumeString(item.GetValue()[tag:]) // Each type has its name first.
				key := [4]string{c.proxy, t, version, name}
				v.expect(contents[key] == nil || bytes.Equal(contents[key], item.GetValue()), oneContent, "%s was sent two contents of %s in %s", c.proxy, name, version)
				contents[key] = item.GetValue()
				if routes := new(routev3.RouteConfiguration); t == resource.RouteType && item.UnmarshalTo(routes) == nil {
					list := routes.GetVirtualHosts()[0].GetRoutes()
					served, want := list[len(list)-1].GetRoute().GetCluster(), "book_"+stored.live[generationOf(version)]
					v.expect(served == want, storedFirst, "%s was sent %s, which routes to %s; the stored history has %q", c.proxy, version, served, want)
				}
			}
		}
	})
	return responses
}

// checkCalls holds the calls against one counter of generations and one live backend. A call whose
// outcome is unknown is settled by the stored history, and may have happened at any time after its start.
func (v verdict) checkCalls(calls []call, stored ledger) map[outcome]int {
	type state struct {
		generation uint64
		live       string
	}
	var operations []porcupine.Operation
	counts := map[outcome]int{}
	for _, c := range calls {
		counts[c.outcome]++
		r, happened := stored.byReason[c.reason]
		end := c.end.Sub(calls[0].start).Nanoseconds()
		switch {
		case c.read:
		case c.outcome == made:
			v.expect(r.ID == c.id && r.Generation == c.generation, storedFirst, "%s was answered with v%d, which the stored history lacks", c.reason, c.generation)
		case c.outcome == unknown && happened:
			c.outcome, c.generation, end = made, r.Generation, math.MaxInt64
		default:
			v.expect(!happened, evidence, "%s was told that nothing changed, and made %s", c.reason, r.Version)
		}
		if c.shop {
			c.backend = "" // It takes a generation, and leaves "book" alone.
		}
		if c.outcome == made || c.outcome == stale {
			operations = append(operations, porcupine.Operation{Input: c, Call: c.start.Sub(calls[0].start).Nanoseconds(), Return: end})
		}
	}
	result := porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return state{1, "blue"} },
		Step: func(before, input, _ any) (bool, any) {
			switch s, c := before.(state), input.(call); {
			case c.read:
				return s == state{c.generation, c.live}, s
			case c.outcome == stale:
				return c.ifGeneration != s.generation, s
			default:
				return c.generation == s.generation+1 && (c.ifGeneration == 0 || c.ifGeneration == s.generation), state{c.generation, cmp.Or(c.backend, s.live)}
			}
		},
	}, operations, patience)
	v.expect(result == porcupine.Ok, noOverwrite, "the calls are not linearizable (%s)", result)
	return counts
}
