package e2e

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// span is a stretch of time. One that has not ended yet ends at [forever].
type span struct{ from, to time.Time }

var forever = time.Now().AddDate(1, 0, 0)

func since(from time.Time) span { return span{from, time.Now()} }

func (s span) covers(other span) bool { return !s.from.After(other.from) && !s.to.Before(other.to) }

func (s span) overlaps(other span) bool { return s.from.Before(other.to) && other.from.Before(s.to) }

func (s span) String() string {
	if s.to.Equal(forever) {
		return "from " + clock(s.from) + " on"
	}
	return "from " + clock(s.from) + " to " + clock(s.to)
}

func clock(t time.Time) string { return t.Local().Format("15:04:05.000") }

// defect is a way in which an instance does not serve.
type defect string

const (
	answers500 defect = "answering 500"
	breaksOff  defect = "breaking off in mid-body"
	dead       defect = "dead"
	stopped    defect = "stopped" // Dead, because a drain allowed it.
)

var defects = []defect{answers500, breaksOff, dead}

// breakage is one defect of one instance. Making and mending it takes a moment, so it has two spans.
type breakage struct {
	instance         *shopInstance
	defect           defect
	surely, possibly span
}

func (b *breakage) String() string {
	return fmt.Sprintf("%s was %s %s", b.instance.name, b.defect, b.surely)
}

// arrival is a user's request, as the instance saw it.
type arrival struct {
	instance *shopInstance
	open     span
}

func (a *arrival) String() string {
	return fmt.Sprintf("%s had a user's request open %s", a.instance.name, a.open)
}

// truth runs the instances of the service "shop", and records what really happened to them.
type truth struct {
	t     testing.TB
	sides map[string][]*shopInstance

	mu        sync.Mutex
	breakages []*breakage
	arrivals  []*arrival
}

type shopInstance struct {
	name, side, address string

	// The truth's lock guards these.
	defects     []defect
	stopServing func() // Nil while nothing listens.
}

// instancesPerSide is as in faultConfig.
const instancesPerSide = 3

func newTruth(s *site) *truth {
	tr := &truth{t: s.t, sides: map[string][]*shopInstance{}}
	for _, side := range []string{"blue", "green"} {
		for n := range instancesPerSide {
			name := fmt.Sprint(side, n)
			instance := &shopInstance{name: name, side: side, address: s.address(name)}
			tr.sides[side] = append(tr.sides[side], instance)
			tr.setPort(instance)
			s.t.Cleanup(func() { tr.damage(dead, instance) })
		}
	}
	return tr
}

// damage gives some instances a defect, on top of those that they have.
func (tr *truth) damage(d defect, instances ...*shopInstance) (mend func()) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	var made []*breakage
	for _, instance := range instances {
		b := &breakage{instance: instance, defect: d, possibly: span{time.Now(), forever}}
		instance.defects = append(instance.defects, d)
		tr.setPort(instance)
		b.surely = span{time.Now(), forever}
		made = append(made, b)
	}
	tr.breakages = append(tr.breakages, made...)

	return func() {
		for _, b := range made {
			tr.mend(b)
		}
	}
}

func (tr *truth) mend(b *breakage) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	b.surely.to = time.Now()
	i := slices.Index(b.instance.defects, b.defect)
	b.instance.defects = slices.Delete(b.instance.defects, i, i+1)
	tr.setPort(b.instance)
	b.possibly.to = time.Now()
}

// setPort opens or closes an instance's port, as its defects ask.
func (tr *truth) setPort(instance *shopInstance) {
	isDown := slices.Contains(instance.defects, dead) || slices.Contains(instance.defects, stopped)
	switch {
	case isDown && instance.stopServing != nil:
		instance.stopServing()
		instance.stopServing = nil
	case !isDown && instance.stopServing == nil:
		tr.listen(instance)
	}
}

func (tr *truth) listen(instance *shopInstance) {
	syscall.ForkLock.RLock() // Or a child that is being started could still hold the port.
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", instance.address)
	if !assert.NoError(tr.t, err) {
		return
	}

	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { tr.answer(instance, w, r) })}
	go func() { _ = server.Serve(listener) }()
	instance.stopServing = func() {
		_ = listener.Close() // Serve may not have begun.
		_ = server.Close()
	}
}

func (tr *truth) answer(instance *shopInstance, w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("From") == "user" {
		tr.work(instance, r)
	}

	tr.mu.Lock()
	has := slices.Clone(instance.defects)
	tr.mu.Unlock()
	switch {
	case slices.Contains(has, answers500):
		w.WriteHeader(http.StatusInternalServerError)
	case slices.Contains(has, breaksOff):
		breakOff(w, r)
	default:
		fmt.Fprint(w, instance.name)
	}
}

// work records a user's request, and keeps it open for as long as its parameter "take" says.
func (tr *truth) work(instance *shopInstance, r *http.Request) {
	a := &arrival{instance, span{time.Now(), forever}}
	tr.mu.Lock()
	tr.arrivals = append(tr.arrivals, a)
	tr.mu.Unlock()

	take, _ := time.ParseDuration(r.URL.Query().Get("take"))
	select {
	case <-time.After(take):
	case <-r.Context().Done():
	}

	tr.mu.Lock()
	defer tr.mu.Unlock()
	a.open.to = time.Now()
}

// brokenThroughout returns a defect that an instance of the side had for all of a span, or nil.
func (tr *truth) brokenThroughout(side string, during span) *breakage {
	return tr.findBreakage(func(b *breakage) bool { return b.instance.side == side && b.surely.covers(during) })
}

func (tr *truth) findBreakage(matches func(*breakage) bool) *breakage {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if i := slices.IndexFunc(tr.breakages, matches); i >= 0 {
		return new(*tr.breakages[i])
	}
	return nil
}

// userAt returns a user's request that was open on the side at some moment of a span, or nil.
func (tr *truth) userAt(side string, during span) *arrival {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, a := range tr.arrivals {
		if a.instance.side == side && during.from.Before(during.to) && a.open.overlaps(during) {
			return new(*a)
		}
	}
	return nil
}
