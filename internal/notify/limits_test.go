package notify_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/notify"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

// alone is a notifier with no controller, whose hours pass much faster.
type alone struct {
	*notify.Notifier
	*receivers
	t       *testing.T
	history *history.History
	head    atomic.Pointer[head.Head]
}

var teamConfig = &spec.Config{Notify: []spec.Receiver{{URL: "https://team.test"}}}

func runAlone(t *testing.T, test func(*testing.T, *alone)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		a := &alone{t: t, receivers: newReceivers(), history: history.New(new(store.Memory).Open())}
		a.head.Store(&head.Head{Config: teamConfig})
		var err error
		a.Notifier, err = notify.Open(notify.Options{
			Head:         a.head.Load,
			History:      a.history,
			Certificates: func(*head.Head) []api.Certificate { return nil },
			Log:          slog.New(slog.DiscardHandler),
			Transport:    a.receivers,
		})
		require.NoError(t, err)

		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { a.Run(ctx) })
		defer running.Wait()
		defer cancel()
		test(t, a)
	})
}

// queue stores messages for the team, whose titles count up from 0.
func (a *alone) queue(count int) {
	messages := make([]history.Message, count)
	for i := range messages {
		messages[i] = history.Message{Notification: api.Notification{Title: fmt.Sprint(i)}, Queues: teamConfig.ReceiverQueues()}
	}
	require.NoError(a.t, a.history.SaveTroubles(nil, messages))
}

func TestAFullQueueDropsTheOldest_AndTheNextMessageSaysSo(t *testing.T) {
	runAlone(t, func(t *testing.T, a *alone) {
		var attempts atomic.Int32
		a.answer("team.test", func(w http.ResponseWriter, _ *http.Request) {
			if attempts.Add(1) > 2 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		a.queue(notify.MaxQueued + 200)

		got := a.got("team.test")
		require.Len(t, got, 2)
		assert.Equal(t, []any{"200", 200, "201", 0}, []any{got[0].Title, got[0].DroppedBefore, got[1].Title, got[1].DroppedBefore})
		team := a.Receivers().Receivers[0]
		assert.Equal(t, 200, team.Dropped)
		assert.Equal(t, notify.MaxQueued-2, team.Queued)
	})
}

func TestOnlyAMessageThatIsCalledInvalidIsGivenUp_AfterAnHour(t *testing.T) {
	runAlone(t, func(t *testing.T, a *alone) {
		a.answer("team.test", status(http.StatusUnauthorized))
		a.queue(2)
		time.Sleep(62 * time.Minute)
		a.answer("team.test", status(http.StatusBadRequest))
		time.Sleep(59 * time.Minute)
		assert.Zero(t, a.Receivers().Receivers[0].Dropped)
		time.Sleep(4 * time.Minute)

		a.answer("team.test", nil)
		time.Sleep(time.Minute)
		got := a.got("team.test")
		require.Len(t, got, 1)
		assert.Equal(t, "1", got[0].Title)
		assert.Equal(t, 1, got[0].DroppedBefore)
	})
}

func TestTheQueueOfARemovedReceiverIsDeletedAfterAnHour(t *testing.T) {
	runAlone(t, func(t *testing.T, a *alone) {
		a.head.Store(&head.Head{Config: &spec.Config{}})
		a.queue(200)
		time.Sleep(59 * time.Minute)
		assert.Len(t, a.history.Outbox().Queues(), 1)
		time.Sleep(2 * time.Minute)
		assert.Empty(t, a.history.Outbox().Queues())
		assert.Empty(t, a.drain("team.test"))
	})
}

func TestARolloutThatStandsStillIsToldOnce(t *testing.T) {
	runAlone(t, func(t *testing.T, a *alone) {
		book := rollout.Rollout{
			ID: "1", Set: "1", Service: "book", Together: []string{"book", "shop"}, Backend: "green",
			Plan: rollout.Plan{Steps: []int{10, 100}}, Step: 1, Phase: rollout.Inconclusive, Releases: []string{"v2"},
		}
		shop := book
		shop.ID = "2"
		shop.Service = "shop"
		a.head.Store(&head.Head{Config: teamConfig, Rollouts: map[string]*rollout.Rollout{"book": &book, "shop": &shop}})

		time.Sleep(9 * time.Minute)
		assert.Empty(t, a.got("team.test"))
		time.Sleep(15 * time.Minute)
		got := a.got("team.test")
		require.Len(t, got, 1)
		assert.Equal(t, "The rollout of green in book, shop is stalled at step 1 of 2", got[0].Title)
		assert.Equal(t, "paused", got[0].Event)
	})
}
