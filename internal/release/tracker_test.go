package release

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// fleet is a tracker with simulated proxies, whose releases each change the one route table.
type fleet struct {
	*Tracker
	t        require.TestingT
	streams  map[string]*Stream
	newest   uint64
	receipts map[uint64]Release
}

func newFleet(t require.TestingT, ids ...string) *fleet {
	f := &fleet{Tracker: NewTracker(nil, nil), t: t, streams: map[string]*Stream{}, receipts: map[uint64]Release{}}
	for _, id := range ids {
		f.connect(id)
	}
	return f
}

func (f *fleet) connect(id string) *Stream {
	stream, err := f.Connect(Proxy{ID: id})
	require.NoError(f.t, err)
	f.streams[id] = stream
	return stream
}

func (f *fleet) publish(kind Kind, subject string) {
	f.newest++
	f.Open(Receipt{
		Release: Release{Generation: f.newest, Version: Version(f.newest), Kind: kind, Changed: true, Status: Pending, Deadline: now().Add(time.Minute), Stages: NewSteps(Received, Built, Stored, Active, Verified)},
		Plan:    &Plan{Needs: map[string]Needs{"*": {Types: map[string][]string{"rds": {"routes"}}}}, Subjects: []string{subject}, Min: 1},
	})
	f.MarkCached(f.newest)
}

func (f *fleet) send(id string) *Stream {
	f.streams[id].Sent(Response{Type: "rds", Version: Version(f.newest), Generation: f.newest, Complete: true})
	return f.streams[id]
}

// release returns what the tracker's owner would have stored.
func (f *fleet) release(generation uint64) Release {
	unsaved := f.Unsaved()
	for _, receipt := range append(unsaved.Receipts, f.Failures()...) {
		f.receipts[receipt.Release.Generation] = receipt.Release
	}
	f.Saved(unsaved)
	return f.receipts[generation]
}

func (f *fleet) statuses() (all []Status) {
	for generation := range f.newest {
		all = append(all, f.release(generation+1).Status)
	}
	return all
}

func TestALaterAckCountsOnlyIfItStillHoldsTheChange(t *testing.T) {
	f := newFleet(t, "a")
	f.publish(Switch, "book")
	f.publish(Switch, "shop")
	f.publish(Switch, "shop")
	f.send("a").Acked("rds")
	assert.Equal(t, []Status{Converged, Superseded, Converged}, f.statuses())
}

func TestANackBlamesTheOldestApplyAmongItsSuspects(t *testing.T) {
	f := newFleet(t, "a")
	f.publish(Switch, "book")
	f.publish(Apply, "shop")
	f.publish(Apply, "cart")
	f.send("a").Nacked("rds", "no")
	assert.Equal(t, []Status{Pending, Rejected, Pending}, f.statuses())
	assert.Contains(t, f.release(3).Hint, "blocked by v2")

	f.publish(Rollback, "shop")
	f.send("a").Acked("rds")
	assert.Equal(t, []Status{Converged, Rejected, Converged, Converged}, f.statuses())
}

func TestAJoinersNackRejectsNothing(t *testing.T) {
	f := newFleet(t, "a")
	f.publish(Switch, "book")
	f.connect("late")
	f.send("late").Nacked("rds", "no")
	f.send("a").Acked("rds")
	assert.Equal(t, []Status{Converged}, f.statuses())
}

func TestEachStreamOfASharedIDMustAnswer(t *testing.T) {
	f := newFleet(t, "a")
	first := f.streams["a"]
	f.connect("a")
	f.publish(Switch, "book")
	f.send("a").Acked("rds")
	assert.Equal(t, []Status{Pending}, f.statuses())
	first.Close()
	assert.Equal(t, []Status{Converged}, f.statuses())
}

func TestALostProxyBlocksUntilItLeavesTheRoster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, "a", "b")
		f.streams["b"].Close()
		f.publish(Switch, "book")
		f.send("a").Acked("rds")
		for _, want := range []Status{Pending, TimedOut, Converged} {
			assert.Equal(t, want, f.release(1).Status)
			assert.Equal(t, []string{"b"}, f.release(1).Lost)
			tickFor(f.Tracker, 2*time.Minute)
		}
		assert.True(t, f.release(1).Late)
	})
}

// tickFor lets time pass as it does in a running server whose lost_after is three minutes.
func tickFor(tracker *Tracker, duration time.Duration) {
	for range duration / (250 * time.Millisecond) {
		time.Sleep(250 * time.Millisecond)
		tracker.Tick(3 * time.Minute)
	}
}

func TestAPauseOfTheServerDoesNotCountAgainstALostProxy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, "a", "b")
		f.streams["b"].Close()
		tickFor(f.Tracker, time.Minute)

		time.Sleep(time.Hour)
		tickFor(f.Tracker, 110*time.Second)
		assert.Len(t, f.Members(), 2)
		tickFor(f.Tracker, 20*time.Second)
		assert.Len(t, f.Members(), 1)
	})
}

func TestPromiseNoClaimWithoutEvidence(t *testing.T) {
	successes := 0
	rapid.Check(t, func(t *rapid.T) {
		ids := []string{"a", "b", "c"}
		f, acked := newFleet(t, ids...), map[string]uint64{}
		for range 40 {
			switch id := rapid.SampledFrom(ids).Draw(t, "proxy"); rapid.IntRange(0, 7).Draw(t, "event") {
			case 0:
				f.publish(Switch, fmt.Sprint(rapid.IntRange(0, 1).Draw(t, "service")))
			case 1:
				f.streams[id].Close()
				f.connect(id)
			case 2:
				f.send(id).Nacked("rds", "no")
			case 3:
				f.send(id)
			default:
				f.send(id).Acked("rds")
				acked[id] = f.newest
			}
			for i, status := range f.statuses() {
				r := f.release(uint64(i + 1))
				require.Equal(t, status.Succeeded(), r.FirstMissing == nil, "a release has a gap unless it succeeded")
				if status.Succeeded() {
					successes++
					require.GreaterOrEqual(t, min(acked["a"], acked["b"], acked["c"]), r.Generation)
				}
			}
		}
	})
	assert.Positive(t, successes)
}

func TestAProxysTextLosesItsSecrets(t *testing.T) {
	for _, text := range []string{
		"bad: -----BEGIN EC PRIVATE KEY-----\nSECRET\n-----END EC PRIVATE KEY----- here",
		`bad: private_key { inline_bytes: "a\"SECRET" }`,
		`bad: {"inlineString": "SECRET`,
	} {
		assert.NotContains(t, Scrub(text), "SECRET")
		assert.Contains(t, Scrub(text), "bad:")
	}
}

func TestIDsThatNeverReturnNeitherFillTheRosterNorLockOthersOut(t *testing.T) {
	f := newFleet(t, "steady")
	f.capacity = 100
	for i := range 1000 {
		f.connect(fmt.Sprint(i)).Close()
		require.LessOrEqual(t, len(f.nodes), f.capacity)
	}
	for i := range f.capacity - 1 {
		f.connect(fmt.Sprint("new-", i))
	}
	assert.Contains(t, f.nodes, "steady")
	_, err := f.Connect(Proxy{ID: "one too many"})
	assert.ErrorContains(t, err, "100 proxies are connected")

	for range maxStreamsPerID - 1 {
		f.connect("steady")
	}
	_, err = f.Connect(Proxy{ID: "steady"})
	assert.ErrorContains(t, err, "share this id")
}
