package control

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/rollout"
)

// buildWait is how long a round of the driver waits for builds. A slower read goes on, and a later round takes its answers.
const buildWait = 200 * time.Millisecond

// rolloutBuilds keeps a rollout to its revision. Only the driver's goroutine uses it.
type rolloutBuilds struct {
	fleet *fleet.Fleet

	ctx     context.Context
	running sync.WaitGroup
	reads   map[string]*stepRead // By the id of a set's first rollout.
}

// stepRead is the builds of a set's backends, read after its step has passed.
type stepRead struct {
	started time.Time
	done    chan struct{} // Its closing publishes the fields below.
	ended   time.Time
	gaps    buildGaps
}

// start lets reads run until ctx ends. The function that it returns waits for them.
func (b *rolloutBuilds) start(ctx context.Context, f *fleet.Fleet) (wait func()) {
	b.fleet = f
	b.ctx = ctx
	b.reads = map[string]*stepRead{}
	return b.running.Wait
}

// next is [rollout.NextTogether], but a set goes on or ends only once its builds have been read anew.
// That also gives the release the last word on the backends that it leaves.
func (b *rolloutBuilds) next(h *head.Head, set []rollout.Rollout, observations []rollout.Observation, now time.Time) ([]rollout.Rollout, rollout.Action) {
	b.dropOld()
	b.markWrongBuilds(h, set, observations)
	after, action := rollout.NextTogether(set, observations, now)

	goesOn := action == rollout.Advance || (after[0].Phase == rollout.Done && set[0].Revision != "")
	hasBuilds := slices.ContainsFunc(set, func(r rollout.Rollout) bool { return r.Revision != "" || fleet.ReadsBuilds(h, r.Service) })
	if !goesOn || !hasBuilds {
		return after, action
	}

	doubt := b.whyUnconfirmed(h, set)
	for i := range observations {
		observations[i].UnconfirmedBuild = doubt
	}
	b.markWrongBuilds(h, set, observations)
	return rollout.NextTogether(set, observations, now)
}

// markWrongBuilds notes each backend that has reported another revision than its rollout's, at any time since the start.
func (b *rolloutBuilds) markWrongBuilds(h *head.Head, set []rollout.Rollout, observations []rollout.Observation) {
	for i, r := range set {
		if r.Revision == "" || !fleet.ReadsBuilds(h, r.Service) {
			continue
		}
		if build := b.fleet.Gate.Since(h, r.Service, r.Backend, r.CreatedAt); build.HasOtherThan(r.Revision) {
			observations[i].WrongBuild = fmt.Sprintf("%s was redeployed during its rollout of the build %q: it is %s",
				r.Backend, r.Revision, build.Except(r.Revision))
		}
	}
}

// whyUnconfirmed reads the builds of a set, and says why it cannot go on yet, or returns "".
func (b *rolloutBuilds) whyUnconfirmed(h *head.Head, set []rollout.Rollout) string {
	id := set[0].ID
	if b.reads[id] == nil {
		b.reads[id] = b.begin(set)
	}
	read := b.reads[id]
	select {
	case <-read.done:
	case <-time.After(buildWait):
		return "the instances are being asked for their build"
	}

	for _, r := range set {
		if r.Revision == "" {
			continue
		}
		if why := whyNotRevision(b.fleet.Gate, h, side{r.Service, r.Backend}, r.Revision, read.started, read.gaps); why != "" {
			return why // The read stays until it is old, which paces the next.
		}
	}
	delete(b.reads, id)
	return ""
}

func (b *rolloutBuilds) begin(set []rollout.Rollout) *stepRead {
	var reads []buildRead
	for _, r := range set {
		target := buildRead{side{r.Service, r.Backend}, buildTimeout}
		if r.Revision != "" {
			target.timeout = 0
		}
		reads = append(reads, target)
		if r.Step < r.Last() {
			reads = append(reads, buildRead{side{r.Service, r.From}, buildTimeout})
		}
	}

	read := &stepRead{started: time.Now(), done: make(chan struct{}), gaps: buildGaps{}}
	b.running.Go(func() {
		defer close(read.done)
		readBuilds(b.ctx, b.fleet.Builds, reads, read.gaps)
		read.ended = time.Now()
	})
	return read
}

// maxReadAge is how long after its end a read may still let a set go on.
const maxReadAge = 4 * rolloutInterval

func (b *rolloutBuilds) dropOld() {
	for id, read := range b.reads {
		select {
		case <-read.done:
			if time.Since(read.ended) > maxReadAge {
				delete(b.reads, id)
			}
		default:
		}
	}
}
