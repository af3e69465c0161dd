package verify

import "time"

const (
	// goodAtFirst replies pass an instance that has given no bad one. After a bad one, it takes goodAfterBad in a row.
	goodAtFirst  = 3
	goodAfterBad = 10
	// badToFail replies fail an instance, in a row or not, once they span minBadTime.
	badToFail  = 3
	minBadTime = time.Second
)

// Tally judges an instance by its replies. The zero value is ready to use.
type Tally struct {
	// OneSuffices passes on the first reply, if that is good. It is for a proxy, whose instances are judged apart.
	OneSuffices bool
	// LastBad is the newest bad reply.
	LastBad Reply

	goodInARow int
	bad        int
	firstBad   time.Time // When the first bad probe was sent.
	badTime    time.Duration
}

// Add counts the reply to a probe that was sent at a time. Only a routed reply counts, and none after the verdict.
func (t *Tally) Add(reply Reply, sentAt time.Time) {
	switch {
	case t.Passed() || t.Failed():
	case reply.Outcome == Good:
		t.goodInARow++
	case reply.Outcome == BadAnswer:
		if t.bad == 0 {
			t.firstBad = sentAt
		}
		t.bad++
		t.badTime = time.Since(t.firstBad)
		t.goodInARow = 0
		t.LastBad = reply
	}
}

// Passed reports whether the instance has passed.
func (t *Tally) Passed() bool { return t.goodInARow >= t.goodNeeded() }

// Failed reports whether the instance has failed.
func (t *Tally) Failed() bool { return t.bad >= badToFail && t.badTime >= minBadTime }

// Doubted reports whether the instance has given a bad reply, and has not passed since.
func (t *Tally) Doubted() bool { return t.bad > 0 && !t.Passed() }

func (t *Tally) goodNeeded() int {
	switch {
	case t.bad > 0:
		return goodAfterBad
	case t.OneSuffices:
		return 1
	}
	return goodAtFirst
}

// Next returns how many probes to send at once, and how long to wait before that.
// A dead instance gets few probes, so that they do not make the proxy eject it.
func (t *Tally) Next() (count int, pause time.Duration) {
	switch {
	case t.bad == 0:
		return t.goodNeeded() - t.goodInARow, 0
	case t.goodInARow > 0 || t.bad < badToFail-1:
		return 1, 0
	}
	return 1, max(0, minBadTime-time.Since(t.firstBad)) // One more bad reply decides, if it comes late enough.
}
