package history

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

// fixture is a history, and the head that was last committed to it.
type fixture struct {
	*History
	t      *testing.T
	memory *store.Memory
	head   *head.Head
}

func newFixture(t *testing.T) *fixture {
	memory := new(store.Memory)
	f := &fixture{History: New(memory.Open()), t: t, memory: memory}
	var err error
	f.head, err = f.Head()
	require.NoError(t, err)
	return f
}

func (f *fixture) commit(c Commit) {
	c.Before = f.head
	if c.After == nil {
		c.After = f.head.Copy()
	}
	var err error
	c.After.Revision, err = f.Commit(c)
	require.NoError(f.t, err)
	f.head = c.After
}

// addSwitch commits a pending switch, which needs an ACK of the routes.
func (f *fixture) addSwitch(service string) release.Receipt {
	next := f.head.Copy()
	next.Generation++
	receipt := release.Receipt{
		Release: release.Release{
			ID: fmt.Sprint("id-", next.Generation), Generation: next.Generation, Version: next.Version(), Kind: release.Switch, Changed: true,
			Status: release.Pending, Deadline: time.Now().Add(time.Hour), Stages: release.NewSteps(release.Active, release.Verified),
		},
		Plan: &release.Plan{Min: 1, Needs: map[string]release.Needs{"*": {Types: map[string][]string{"rds": {"routes"}}}}},
	}
	receipt.Release.SetMoves(release.Move{Service: service, To: "green"})
	request := &Request{KeyDigest: receipt.Release.ID, Generation: next.Generation}
	f.commit(Commit{After: next, Release: &NewRelease{Receipt: receipt, Request: request}})
	return receipt
}

func (f *fixture) versions(service string, before uint64, limit int) (versions []string, more bool) {
	page, more, err := f.ReleasesBefore(before, Filter{Service: service}, limit)
	require.NoError(f.t, err)
	for _, r := range page {
		versions = append(versions, r.Version)
	}
	return versions, more
}

func noMessages(release.Release) []Message { return nil }

func TestAVerdictIsNeverOverwrittenByEarlierEvidence(t *testing.T) {
	f := newFixture(t)
	tracker := release.NewTracker(nil, nil)
	stream, err := tracker.Connect(release.Proxy{ID: "simulated"})
	require.NoError(t, err)
	tracker.Open(f.addSwitch("book"))
	tracker.MarkCached(1)
	stream.Sent(release.Response{Type: "rds", Generation: 1, Complete: true})

	// The NACK comes, and its verdict is committed, while the pending receipt is on its way to the store.
	var interrupted atomic.Bool
	var recovery sync.WaitGroup
	f.memory.OnWrite(func([]string) error {
		if interrupted.Swap(true) {
			return nil
		}
		stream.Nacked("rds", "no")
		committed := make(chan struct{})
		recovery.Go(func() {
			f.commit(Commit{Verdict: &tracker.Failures()[0]})
			close(committed)
		})
		select {
		case <-committed:
		case <-time.After(200 * time.Millisecond): // The commit rightly waits for this write.
		}
		return nil
	})
	require.NoError(t, f.SaveEvidence(tracker, noMessages, func([]release.Receipt) {}))
	recovery.Wait()

	stored, err := f.Release(1)
	require.NoError(t, err)
	assert.Equal(t, release.Rejected, stored.Status)
}

func TestEvidenceOfManyReleasesIsSavedAndResumed(t *testing.T) {
	f := newFixture(t)
	tracker := release.NewTracker(nil, nil)
	_, err := tracker.Connect(release.Proxy{ID: "simulated"})
	require.NoError(t, err)
	for generation := range uint64(store.MaxBatch) {
		tracker.Open(f.addSwitch("book"))
		tracker.MarkCached(generation + 1)
	}

	f.memory.OnWrite(func([]string) error { return errors.New("the disk is full") })
	require.Error(t, f.SaveEvidence(tracker, noMessages, func([]release.Receipt) { t.Error("nothing was saved") }))
	assert.EqualValues(t, 1, f.FailedWrites())
	f.memory.OnWrite(nil)
	require.NoError(t, f.SaveEvidence(tracker, noMessages, func(saved []release.Receipt) { assert.Len(t, saved, store.MaxBatch) }))

	open, err := f.OpenReceipts()
	require.NoError(t, err)
	require.Len(t, open, store.MaxBatch)
	assert.Equal(t, "simulated", open[store.MaxBatch-1].Rows[0].ID)
	roster, err := f.Roster()
	require.NoError(t, err)
	assert.Len(t, roster, 1)
}

func TestPromiseASlowWriterNeverOverwritesANewerOne_ACommitFromAnOldHead(t *testing.T) {
	f := newFixture(t)
	old := f.head
	f.addSwitch("book")
	_, err := f.Commit(Commit{Before: old, After: old.Copy()})
	assert.ErrorIs(t, err, store.ErrStale)
	assert.ErrorAs(t, err, new(*CommitError))

	stored, err := f.Head()
	require.NoError(t, err)
	assert.EqualValues(t, 1, stored.Generation)
}

func TestReleasesComeInPagesNewestFirst(t *testing.T) {
	f := newFixture(t)
	for _, service := range []string{"book", "shop", "book", "book", "shop"} {
		f.addSwitch(service)
	}
	first, more := f.versions("book", math.MaxUint64, 2)
	assert.Equal(t, []string{"v4", "v3"}, first)
	assert.True(t, more)
	rest, more := f.versions("book", 3, 1)
	assert.Equal(t, []string{"v1"}, rest)
	assert.False(t, more)
}

func TestAReleaseThatWasStoredWithoutMovesHasThem(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.put(store.Batch{key(releasePrefix, 7): map[string]string{"service": "book", "backend": "green"}}))
	stored, err := f.Release(7)
	require.NoError(t, err)
	assert.Equal(t, []release.Move{{Service: "book", To: "green"}}, stored.Moves)
}

func TestPruningLeavesNoKeyOfAReleaseBehind_AndKeepsWhatIsInUse(t *testing.T) {
	f := newFixture(t)
	for range 50 {
		f.addSwitch("book")
	}
	require.NoError(t, f.SaveDrainResult(10, DrainResult{Hint: "not yet"}))
	for i := range 4 {
		r := rollout.Rollout{ID: fmt.Sprint("r", i), Service: fmt.Sprint("s", i), Phase: rollout.Done}
		if i == 0 {
			r.Phase = rollout.Baking
		}
		f.commit(Commit{Rollouts: []rollout.Rollout{r}})
		require.NoError(t, f.SaveSeries(r.ID, rollout.Series{}))
	}

	current, err := f.Head()
	require.NoError(t, err)
	current.ConfigIn = 1
	current.Traffic = map[string]spec.Traffic{"shop": {MovedIn: 2}}
	finished, err := f.Prune(current, 1, func(generation uint64) bool { return generation == 3 })
	require.NoError(t, err)
	assert.False(t, finished, "an open release was left")

	versions, _ := f.versions("", math.MaxUint64, 100)
	assert.Equal(t, []string{"v50", "v3", "v2", "v1"}, versions)
	keys, err := f.store.Keys("")
	require.NoError(t, err)
	keys = slices.DeleteFunc(keys, func(k string) bool { return k == headKey || k == "revision" })
	const perRelease, perRollout, openRollouts = 6, 2, 1
	assert.Len(t, keys, 4*perRelease+2*perRollout+openRollouts, keys)
}
