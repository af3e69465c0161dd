package discovery

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/spec"
)

// pausable is a catalog whose sweep can be held up, as it is in a paused process.
type pausable struct {
	*Catalog
	nextPause atomic.Int64
	refusing  atomic.Bool // Heartbeats are being refused.
	reports   chan Report
}

func newPausable(t *testing.T) *pausable {
	p := &pausable{reports: make(chan Report, 1)}
	p.Catalog = Open(Options{
		EmptyGracePeriod: DefaultEmptyGracePeriod,
		Log:              slog.New(slog.DiscardHandler),
		Watch:            func(_ context.Context, _ spec.Backend, report Report) { p.reports <- report },
		ExpiryPaused: func() bool {
			time.Sleep(time.Duration(p.nextPause.Swap(0)))
			return p.refusing.Load()
		},
	}, Checkpoint{})
	t.Cleanup(p.Close)
	p.Configure(&spec.Config{Services: map[string]spec.Service{"s": {Backends: map[string]spec.Backend{
		"a": {Cluster: "registered", Registry: "web"}, "b": {Cluster: "resolved", DNS: "app.test:80"},
	}}}})
	return p
}

// pause returns just after the sweep has woken up.
func (p *pausable) pause(duration time.Duration) {
	p.nextPause.Store(int64(duration))
	time.Sleep(duration + 2*sweepInterval)
}

func TestNoRegistrationExpiresDuringAPause(t *testing.T) {
	for _, pause := range []time.Duration{8 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			p := newPausable(t)
			register(t, p.Catalog, registration(0))
			register(t, p.Catalog, registration(1))
			time.Sleep(3 * time.Second)
			register(t, p.Catalog, registration(0))

			p.pause(pause)
			assert.Empty(t, p.Status("registered").Cause)
			time.Sleep(5 * time.Second)
			register(t, p.Catalog, registration(0))
			assert.Equal(t, 2, served(p.Catalog))

			time.Sleep(3 * time.Second)
			assert.Equal(t, 1, served(p.Catalog), "the rest of its TTL has passed")
		})
	}
}

func TestNoGracePeriodEndsDuringAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPausable(t)
		register(t, p.Catalog, registration(0))
		time.Sleep(11 * time.Second)
		report := <-p.reports
		report([]Instance{{Address: "10.0.0.1:80"}}, nil)
		report(nil, nil)
		listed := func() []int { return []int{p.Status("registered").Listed, p.Status("resolved").Listed} }

		p.pause(time.Hour)
		time.Sleep(25 * time.Second)
		assert.Equal(t, []int{1, 1}, listed())
		time.Sleep(6 * time.Second)
		assert.Equal(t, []int{0, 0}, listed())
	})
}

func TestNoGracePeriodEndsWhileHeartbeatsAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPausable(t)
		register(t, p.Catalog, registration(0))
		time.Sleep(11 * time.Second)

		p.refusing.Store(true)
		time.Sleep(time.Minute)
		p.refusing.Store(false)
		time.Sleep(25 * time.Second)
		assert.Equal(t, 1, served(p.Catalog))
		time.Sleep(6 * time.Second)
		assert.Zero(t, served(p.Catalog))
	})
}

func TestAPauseLeavesInstancesTheirTimeToReportAfterAColdStart(t *testing.T) {
	for _, firstBeforePause := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			p := newPausable(t)
			provisional := func() bool {
				register(t, p.Catalog, registration(0))
				pools, _ := p.Endpoints()
				return pools["registered"].Provisional
			}
			if firstBeforePause {
				assert.True(t, provisional())
			}

			p.pause(time.Hour)
			assert.True(t, provisional())
			time.Sleep(11 * time.Second)
			assert.False(t, provisional())
		})
	}
}
