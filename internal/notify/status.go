package notify

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// Receivers says how each receiver of the config stands.
func (n *Notifier) Receivers() api.Receivers {
	n.mu.Lock()
	defer n.mu.Unlock()

	outbox := n.options.History.Outbox()
	all := api.Receivers{Receivers: []api.Receiver{}}
	for _, t := range n.syncSenders() {
		s, waiting, record := n.senderOf(t.queue), outbox.Queue(t.queue), outbox.Record(t.queue)
		receiver := api.Receiver{
			Name:        t.name,
			Format:      t.format,
			Queued:      len(waiting),
			DeliveredAt: record.DeliveredAt,
			LastError:   s.lastError,
			Dropped:     record.Dropped,
			DroppedAt:   record.DroppedAt,
		}
		if len(waiting) > 0 {
			receiver.OldestAt = new(waiting[0].Timestamp)
		}
		if len(waiting) > 0 && !s.retryAt.IsZero() {
			receiver.NextAttempt = new(s.retryAt.UTC())
		}
		all.Receivers = append(all.Receivers, receiver)
	}
	return all
}

// Test sends a message to each receiver, or to one, whatever its filters. The message passes the queue by, and is tried once.
func (n *Notifier) Test(ctx context.Context, caller api.Grant, p api.TestReceivers) (api.TestedReceivers, error) {
	targets, err := n.targetsToTest(p.Receiver)
	if err != nil {
		return api.TestedReceivers{}, err
	}

	test := message{Notification: api.Notification{
		Type: "test", Event: "test", Title: "A test message from controlplane", Actor: caller.Name, Link: overviewPath,
	}}
	notification := test.complete()
	results := make([]api.TestedReceiver, len(targets))
	var sending sync.WaitGroup
	for i, to := range targets {
		sending.Go(func() {
			results[i].Name = to.name
			if failed := n.post(ctx, to, notification); failed != nil {
				results[i].Error = failed.text
			}
		})
	}
	sending.Wait()
	if ctx.Err() != nil {
		return api.TestedReceivers{}, ctx.Err()
	}

	n.recordTests(targets, results)
	anyFailed := slices.ContainsFunc(results, func(result api.TestedReceiver) bool { return result.Error != "" })
	return api.TestedReceivers{Delivered: !anyFailed, Receivers: results}, nil
}

func (n *Notifier) targetsToTest(name string) ([]target, error) {
	n.mu.Lock()
	defer n.mu.Unlock()

	targets := n.syncSenders()
	if len(targets) == 0 {
		return nil, api.Conflict.Errorf("the config has no receiver; add one under the key notify, and apply that")
	}
	if name == "" {
		return targets, nil
	}

	var names []string
	for _, t := range targets {
		names = append(names, t.name)
	}
	i := slices.Index(names, spec.Spell(name, names))
	if i < 0 {
		return nil, api.BadRequest.Errorf("no receiver has that name; valid: %s", spec.List(names))
	}
	return targets[i : i+1], nil
}

// recordTests shows a failed test in the receiver's state. A test that works ends the receiver's back-off.
func (n *Notifier) recordTests(targets []target, results []api.TestedReceiver) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, to := range targets {
		s := n.senderOf(to.queue)
		if s.to != to {
			continue
		}
		s.lastError = results[i].Error
		if s.lastError == "" {
			s.retryAt = time.Time{}
		}
	}
	n.signal()
}

var (
	queuedMetric  = receiverMetric("queued", "Messages that a receiver has not taken yet.")
	waitMetric    = receiverMetric("oldest_seconds", "How long the first of those has waited; 0 if there is none.")
	droppedMetric = receiverMetric("dropped_total", "Messages that were given up.")
)

func receiverMetric(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("controlplane_notifications_"+name, help, []string{"receiver"}, nil)
}

// Describe implements [prometheus.Collector].
func (n *Notifier) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- queuedMetric
	descriptions <- waitMetric
	descriptions <- droppedMetric
}

// Collect implements [prometheus.Collector].
func (n *Notifier) Collect(metrics chan<- prometheus.Metric) {
	for _, r := range n.Receivers().Receivers {
		var waited time.Duration
		if r.OldestAt != nil {
			waited = time.Since(*r.OldestAt)
		}
		metrics <- prometheus.MustNewConstMetric(queuedMetric, prometheus.GaugeValue, float64(r.Queued), r.Name)
		metrics <- prometheus.MustNewConstMetric(waitMetric, prometheus.GaugeValue, waited.Seconds(), r.Name)
		metrics <- prometheus.MustNewConstMetric(droppedMetric, prometheus.CounterValue, float64(r.Dropped), r.Name)
	}
}
