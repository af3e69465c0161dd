package release

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// maxTracked limits the releases that take evidence at once. Beyond the limit, the oldest release stops taking evidence.
	maxTracked = 256
	// keepReplacedFor is how long a replaced release is kept, for the replies that are still on their way.
	keepReplacedFor = 10 * time.Second
	// maxTickGap is the longest time between two ticks of a running server. A longer gap means that the server was paused.
	maxTickGap = time.Second
)

// Tracker holds the roster, and judges each open release as its evidence
// arrives. It does no I/O: its owner stores what [Tracker.Unsaved] returns.
type Tracker struct {
	mu        sync.Mutex
	nodes     map[string]*node
	counts    map[string]map[string]*ProcessCount // By id and address.
	releases  []*trackedRelease                   // Oldest first.
	closed    []*trackedRelease                   // They take no more evidence, and are not saved yet.
	check     func(*Check)
	wake      chan struct{}
	stopped   bool
	lastEvent time.Time // When the roster or any stream last changed.
	lastTick  time.Time

	capacity       int // The most nodes that the roster holds.
	connected      int // The nodes that have an open stream.
	rosterRevision int // Grows with each change to the roster.
	rosterSaved    int // The revision that was saved last.
}

// NewTracker starts from a stored roster. Each of its proxies is lost until it connects.
// The tracker calls check on a new goroutine for each target that has ACKed a release with further stages.
func NewTracker(roster []Proxy, check func(*Check)) *Tracker {
	t := &Tracker{nodes: map[string]*node{}, lastEvent: now(), capacity: MaxProxies, check: check, wake: make(chan struct{}, 1)}
	t.lastTick = now()
	t.counts = map[string]map[string]*ProcessCount{}
	for _, proxy := range roster {
		t.nodes[proxy.ID] = &node{Proxy: proxy, since: now()}
	}
	return t
}

// Wake gets a value when a release has passed a stage or got a verdict. Bursts collapse.
func (t *Tracker) Wake() <-chan struct{} { return t.wake }

// Open starts to judge a stored release. Call it in order of generation, and before the release
// is published, so that no NACK arrives before the release that caused it is known.
// A receipt that has rows is being resumed, and keeps its targets.
func (t *Tracker) Open(receipt Receipt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if receipt.Release.Changed {
		for _, earlier := range t.releases {
			earlier.replace(receipt.Plan.Subjects, receipt.Release.Generation)
			earlier.noteOvertaken(receipt.Plan.Subjects, receipt.Release.Generation)
		}
	}
	t.releases = append(t.releases, newTrackedRelease(t, receipt))
	t.sweep()
}

// MarkCached records that a release is being served, and returns it as it stood at that moment.
func (t *Tracker) MarkCached(generation uint64) Release {
	t.mu.Lock()
	defer t.mu.Unlock()
	tr := t.find(generation)
	if tr.Step(Cached).State != StepPassed {
		tr.Pass(Cached, now())
		tr.revision++
	}
	cached := tr.summary()
	tr.judge()
	return cached
}

func (t *Tracker) find(generation uint64) *trackedRelease {
	for _, list := range [][]*trackedRelease{t.releases, t.closed} {
		if i := slices.IndexFunc(list, func(tr *trackedRelease) bool { return tr.Generation == generation }); i >= 0 {
			return list[i]
		}
	}
	return nil
}

// Tracks reports whether the tracker may still change a release.
func (t *Tracker) Tracks(generation uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.find(generation) != nil
}

// Unproven returns the generations that are pending, or were rejected and are still in place, newest first.
func (t *Tracker) Unproven() (generations []uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tr := range slices.Backward(t.releases) {
		rejectedInPlace := tr.Status == Rejected && !tr.done()
		if tr.Status == Pending || rejectedInPlace {
			generations = append(generations, tr.Generation)
		}
	}
	return generations
}

// Unacked returns the generations that still take evidence, and that some of their targets have not accepted.
func (t *Tracker) Unacked() (generations []uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tr := range t.releases {
		if !tr.done() && tr.Counts.Acked < tr.Counts.Targets {
			generations = append(generations, tr.Generation)
		}
	}
	return generations
}

// Undecided counts the releases that are pending, or have failed and await their recovery.
func (t *Tracker) Undecided() (count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tr := range t.releases {
		if tr.Status == Pending || tr.awaitsRecovery() {
			count++
		}
	}
	return count
}

// LastEvent returns when the roster or any stream last changed.
func (t *Tracker) LastEvent() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lastEvent
}

// Tick removes the proxies that have been disconnected for lostAfter, and times out the releases that are past their deadline.
// Call it several times a second: a long gap is a pause of the server, in which no proxy could connect, and does not count for lostAfter.
func (t *Tracker) Tick(lostAfter time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := now()
	gap := at.Sub(t.lastTick)
	t.lastTick = at
	for _, n := range t.nodes {
		if t.connected == len(t.nodes) {
			break // No proxy is lost, so a large roster need not be scanned.
		}
		if gap > maxTickGap {
			n.paused += min(gap, at.Sub(n.since))
		}
		if len(n.streams) == 0 && at.Sub(n.since)-n.paused >= lostAfter {
			t.removeAsStray(n, fmt.Sprintf("it was disconnected for %s, and left the roster", lostAfter))
		}
	}
	for _, tr := range t.releases {
		if tr.Status == Pending && at.After(tr.Deadline) {
			tr.conclude(TimedOut)
		}
	}
	t.sweep()
}

// sweep moves the expired releases, and the oldest ones beyond maxTracked, to t.closed. It drops them from there once they are saved.
func (t *Tracker) sweep() {
	excess := len(t.releases) - maxTracked
	t.releases = slices.DeleteFunc(t.releases, func(tr *trackedRelease) bool {
		mustClose := tr.expired() || excess > 0
		if tr.awaitsRecovery() || !mustClose {
			return false
		}
		excess--
		if !tr.done() {
			tr.abandon()
		}
		t.closed = append(t.closed, tr)
		return true
	})
	t.closed = slices.DeleteFunc(t.closed, func(tr *trackedRelease) bool { return tr.revision == tr.savedRevision })
}

// Failures returns the bad releases that await a recovery. [Tracker.Unsaved] leaves them out,
// because a verdict and its recovery are stored together.
func (t *Tracker) Failures() (receipts []Receipt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tr := range t.releases {
		if tr.awaitsRecovery() {
			receipts = append(receipts, tr.receipt())
		}
	}
	return receipts
}

// Recovered records the stored recovery of a failure.
func (t *Tracker) Recovered(generation uint64, recovery *Recovery) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tr := t.find(generation)
	tr.Recovery = recovery
	tr.revision++
}

// Unsaved is what has changed since it was last stored.
type Unsaved struct {
	Receipts []Receipt      // Oldest first.
	Roster   []Proxy        // Nil if it has not changed.
	Counts   []ProcessCount // They change with the roster.

	rosterRevision int
}

// Unsaved returns what to store. It returns the same again until [Tracker.Saved] is called.
func (t *Tracker) Unsaved() Unsaved {
	t.mu.Lock()
	defer t.mu.Unlock()
	unsaved := Unsaved{rosterRevision: t.rosterRevision}
	for _, tr := range slices.Concat(t.closed, t.releases) {
		if tr.revision != tr.savedRevision && !tr.awaitsRecovery() {
			unsaved.Receipts = append(unsaved.Receipts, tr.receipt())
		}
	}
	if t.rosterRevision != t.rosterSaved {
		unsaved.Counts = t.allCounts()
		unsaved.Roster = make([]Proxy, 0, len(t.nodes))
		for _, n := range t.nodes {
			unsaved.Roster = append(unsaved.Roster, n.Proxy)
		}
	}
	return unsaved
}

// Saved records that what [Tracker.Unsaved] returned is durable.
func (t *Tracker) Saved(saved Unsaved) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rosterSaved = saved.rosterRevision
	for _, receipt := range saved.Receipts {
		if tr := t.find(receipt.Release.Generation); tr != nil {
			tr.savedRevision = receipt.revision
		}
	}
	t.sweep()
}

// Stop ends all checks. Streams that close from now on are not held against their proxies.
func (t *Tracker) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	for _, tr := range t.releases {
		tr.stopChecks()
	}
}

func (t *Tracker) signal() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}
