package fleet

import (
	"context"
	"encoding/json"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

// Diff compares what a proxy should hold with what its admin shows.
func (r *Roster) Diff(ctx context.Context, id string) (api.NodeDiff, error) {
	h := r.head()
	node, known := r.tracker.Node(id, h.VersionsOf)
	switch {
	case !known:
		return api.NodeDiff{}, ErrUnknownProxy(id)
	case h.Config == nil:
		return api.NodeDiff{}, head.ErrNoConfig()
	case node.Client:
		return api.NodeDiff{}, api.StageNotEnabled.Errorf("%s is a gRPC client, which has no admin to compare with", id)
	}

	proxy := adminOf(h, node.Proxy)
	if proxy.origin == "" {
		return api.NodeDiff{}, api.StageNotEnabled.Errorf("the config gives no admin address for %s; set proxies.admin", id)
	}
	dump, err := r.client.readConfig(ctx, proxy, verify.AllOf(typesInAdmin...))
	if err != nil {
		return api.NodeDiff{}, api.AdminUnreachable.Errorf("%v; check the proxy, and proxies.admin in the config", err)
	}

	differences := []api.Difference{}
	for _, t := range snapshot.Types {
		if last := node.Types[t]; last.Error != "" {
			differences = append(differences, api.Difference{Type: t, State: string(verify.Rejected), Desired: last.Version, Detail: last.Error})
		}
		if t != snapshot.SDS {
			differences = append(differences, compare(t, h.Set.View(node.Group).Types[t], dump[t])...)
		}
	}

	differences = slices.DeleteFunc(differences, func(d api.Difference) bool {
		return d.Type == snapshot.LDS && d.State == string(verify.Missing) && hasStandIn(h.Set, d.Name, dump)
	})
	for _, gap := range staticGaps(h.Set, node.Group, dump, everyListener) {
		differences = append(differences, staticDifference(gap))
	}
	return api.NodeDiff{InSync: len(differences) == 0, Differences: differences}, nil
}

// staticDifference gives what the bootstrap should have as JSON, which is also YAML.
func staticDifference(gap StaticGap) api.Difference {
	detail := "this static listener " + gap.Problem
	if text, err := json.Marshal(gap.Desired); err == nil && gap.Desired != nil {
		detail += "; write " + string(text)
	}
	return api.Difference{Type: snapshot.LDS, Name: release.Scrub(gap.Listener), State: string(verify.Outdated), Detail: detail}
}

// TestAdmin says why a proxy's admin cannot be read, or returns nil. The config must give its address.
func (r *Roster) TestAdmin(ctx context.Context, h *head.Head, proxy release.Proxy) error {
	_, err := r.client.readConfig(ctx, adminOf(h, proxy), verify.AllOf(snapshot.LDS))
	return err
}

func compare(t snapshot.Type, desired *snapshot.Resources, held map[string]verify.Held) []api.Difference {
	var differences []api.Difference
	add := func(name, desiredStamp string, state verify.State) {
		differences = append(differences, api.Difference{
			Type:    t,
			Name:    name,
			State:   string(state),
			Desired: desiredStamp,
			Active:  textOf(held[name].Active),
			Warming: textOf(held[name].Warming),
			Detail:  release.Scrub(held[name].Rejection),
		})
	}

	for _, want := range desired.Items {
		if state := held[want.Name].State(want.Stamp); state != verify.Active {
			add(want.Name, want.Stamp, state)
		}
	}

	// Envoy keeps a route table or endpoints for as long as something that is draining uses them.
	if t == snapshot.RDS || t == snapshot.EDS {
		return differences
	}
	for _, name := range spec.Names(held) {
		if _, wanted := desired.Find(name); !wanted && held[name].Active != nil {
			add(name, "", verify.Unexpected)
		}
	}
	return differences
}

func textOf(stamp *string) string {
	if stamp == nil {
		return ""
	}
	return *stamp
}
