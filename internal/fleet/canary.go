package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

// RolloutSample is the readings of a rollout's two sides at one moment. The zero value means that there are none yet.
type RolloutSample struct {
	canary, live verify.Readings
	firstAt      time.Time // When the rollout's first sample was taken.
}

// since returns what a node has counted for each side since an earlier sample.
// It leaves out a sample that spans the rollout's start, which could hold the errors of an earlier try.
func (s RolloutSample) since(before RolloutSample, node verify.Node, start time.Time) (canary, live spec.Metrics) {
	return countedSince(s.canary, before.canary, node, start), countedSince(s.live, before.live, node, start)
}

func countedSince(now, before verify.Readings, node verify.Node, start time.Time) spec.Metrics {
	spanningStart := slices.DeleteFunc(slices.Clone(before[node]), func(source verify.Source) bool { return !source.At.Before(start) })
	counted, _ := now.Without(node, spanningStart).Since(before, node)
	return counted
}

// withDeparted returns the members, and after them the proxies that are in the sample and no longer on the roster.
// What those counted just before they left is still to be judged.
func (s RolloutSample) withDeparted(members []release.Member) []release.Member {
	onRoster := make(map[verify.Node]bool, len(members))
	for _, member := range members {
		onRoster[nodeOf(member)] = true
	}
	for node := range s.canary {
		if !onRoster[node] {
			members = append(members, release.Member{Proxy: release.Proxy{ID: node.ID, Group: node.Group}})
		}
	}
	return members
}

// liveLifetime returns what a node has counted for the old backend since the node started.
func (s RolloutSample) liveLifetime(node verify.Node) spec.Metrics {
	var sum spec.Metrics
	for _, source := range s.live[node] {
		sum.Add(source.Lifetime, 1)
	}
	return sum
}

// SampleRollout reads a rollout's two sides, and keeps them measured for a while.
func (m *Metrics) SampleRollout(h *head.Head, r rollout.Rollout) RolloutSample {
	guard := cmp.Or(r.Guard, &spec.DefaultGuard)
	readings := m.meters.Read(time.Now(), time.Duration(guard.HangAfter), h.Clusters(r.Service, r.Backend, r.From)...)
	return RolloutSample{canary: readings[0], live: readings[1]}
}

// ObserveRollout adds to an observation what the Envoys that have the canary have reported since an earlier sample.
// It returns the sample to pass next time.
func (m *Metrics) ObserveRollout(h *head.Head, r rollout.Rollout, before RolloutSample, now time.Time, o *rollout.Observation) RolloutSample {
	sample := m.SampleRollout(h, r)
	sample.firstAt = before.firstAt
	if before.firstAt.IsZero() {
		sample.firstAt = now
		before = sample // The meters may have been running since before the rollout.
	}
	o.Warming = now.Sub(sample.firstAt) < warmUp
	o.Through = now
	o.Copies = r.InShadow() || r.CountsCopies
	o.Groups = map[string]rollout.GroupObservation{}

	var liveLifetime spec.Metrics
	inWave := 0
	serving := m.roster.Serving(h, r.Service)
	for i, member := range sample.withDeparted(serving) {
		if member.Held() && !member.Client { // Its clusters are another store's, whatever their names.
			o.Blind = fmt.Sprintf("the proxy %s %s", member.ID, whyUnmeasured(member, sample.canary))
			continue
		}

		node := nodeOf(member)
		lifetime := sample.liveLifetime(node)
		liveLifetime.Add(lifetime, 1)
		if member.Client || !r.Reaches(member.Group) {
			continue
		}

		canary, live := sample.since(before, node, r.CreatedAt)
		group := o.Groups[member.Group]
		group.Canary.Add(canary, 1)
		group.Live.Add(live, 1)
		group.LiveLifetime.Add(lifetime, 1)
		o.Groups[member.Group] = group

		if r.Covers(member.Group) {
			o.Canary.Add(canary, 1)
			o.Live.Add(live, 1)
		}

		if departed := i >= len(serving); departed {
			continue
		}
		if r.Covers(member.Group) {
			inWave++
		}
		limitToReported(o, member, sample.canary, now)
	}
	o.UsualCut = float64(liveLifetime.Cut) / float64(max(liveLifetime.Started, 1))
	if inWave == 0 && o.Blind == "" {
		o.Blind = "no Envoy of this wave is known"
	}

	if r.Guard == nil { // The metrics are only for people to look at, so nothing waits for them.
		o.Blind = ""
		o.Through = now
	}
	return sample
}

// limitToReported makes an observation reach no further than a proxy's metrics do.
func limitToReported(o *rollout.Observation, member release.Member, readings verify.Readings, now time.Time) {
	reachesTo := func(at time.Time) {
		if at.Before(o.Through) {
			o.Through = at
		}
	}

	why := whyUnmeasured(member, readings)
	justStarted := member.Streams > 0 && now.Sub(member.JoinedAt) < warmUp
	switch {
	case why == "":
	case justStarted: // Otherwise a fleet that always has a new proxy would never finish a step.
		reachesTo(member.JoinedAt)
	case o.Blind == "":
		o.Blind = fmt.Sprintf("the proxy %s %s", member.ID, why)
	}
	for _, source := range readings.Fresh(nodeOf(member)) {
		reachesTo(source.At)
	}
}
