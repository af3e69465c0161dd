package replica

import (
	"bytes"
	"context"
	"errors"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/xds"
)

// maxMetricsBacklog limits the bytes of metrics that wait for a slow link. Further metrics are dropped, and so count as unknown.
const maxMetricsBacklog = 64 << 20

// relayRecorder is the [xds.Recorder] of a follower's stream. It passes each event on to the leader.
type relayRecorder struct {
	reports *outbox[report]
	reply   connectReply
}

// ask sends a report under a new stream number, and returns the channel for the leader's reply. Call done when the wait is over.
func (f *follower) ask(question report) (reply <-chan connectReply, done func()) {
	question.Stream = f.streams.Add(1)
	replies := make(chan connectReply, 1)
	f.awaitingReply.Store(question.Stream, replies)
	f.reports.add(question)
	return replies, func() { f.awaitingReply.Delete(question.Stream) }
}

// Connect waits for the leader's reply, which arrives after every set that was published before.
// If the link is down, the proxy is still served, but no evidence is recorded.
func (f *follower) Connect(proxy release.Proxy) (xds.Recorder, error) {
	replies, done := f.ask(report{Kind: kindConnected, Proxy: &proxy})
	defer done()

	select {
	case <-f.ctx.Done():
		return xds.NopRecorder, nil
	case reply := <-replies:
		if reply.Refusal != "" {
			return nil, errors.New(reply.Refusal)
		}
		return relayRecorder{reports: f.reports, reply: reply}, nil
	}
}

// Notify waits for the leader's reply. A leader of an earlier build gives none.
func (f *follower) Notify(ctx context.Context, notice release.Notice) error {
	replies, done := f.ask(report{Kind: kindNotice, Notice: &notice})
	defer done()

	select {
	case <-f.ctx.Done():
		return errLink
	case <-ctx.Done():
		return context.Cause(ctx)
	case reply := <-replies:
		if reply.Refusal != "" {
			return errors.New(reply.Refusal)
		}
		return nil
	}
}

func (s relayRecorder) Sent(r release.Response) {
	if r.Complete {
		r.Names = nil // The leader does not read the names of a complete response.
	}
	s.reports.add(report{Kind: kindSent, Stream: s.reply.Stream, Response: &r})
}

func (s relayRecorder) Held(reason string) {
	s.reports.add(report{Kind: kindHeld, Stream: s.reply.Stream, Text: reason})
}

func (s relayRecorder) HeldFrom(store string) {
	s.reports.add(report{Kind: kindHeldFrom, Stream: s.reply.Stream, Text: store})
}

func (s relayRecorder) Acked(typ string) {
	s.reports.add(report{Kind: kindAcked, Stream: s.reply.Stream, Type: typ})
}

func (s relayRecorder) Close() {
	s.reports.add(report{Kind: kindClosed, Stream: s.reply.Stream})
}

func (s relayRecorder) Nacked(typ, text string) {
	s.reports.add(report{Kind: kindNacked, Stream: s.reply.Stream, Type: typ, Text: text})
}

func (s relayRecorder) Asks(typ string, names []string) {
	s.reports.add(report{Kind: kindAsks, Stream: s.reply.Stream, Type: typ, Names: names})
}

func (s relayRecorder) Spared() ([]string, bool) { return s.reply.Spared, s.reply.Known }

// Count does nothing, because the leader counts the reports.
func (f *follower) Count(snapshot.Type, string) {}

// Sink passes a proxy's metrics on while the leader is measuring. Otherwise it reports only that a message came.
func (f *follower) Sink(ctx context.Context, group, node string) func([]byte) error {
	number := f.streams.Add(1)
	f.reports.add(report{Kind: kindSinkOpened, Stream: number, Proxy: &release.Proxy{ID: node, Group: group}})
	context.AfterFunc(ctx, func() { f.reports.add(report{Kind: kindClosed, Stream: number}) })
	return func(message []byte) error {
		r := report{Kind: kindMetrics, Stream: number}
		if f.measuring.Load() && f.metricsBacklog.Add(int64(len(message))) < maxMetricsBacklog {
			r.Figures = bytes.Clone(message)
		}
		f.reports.add(r)
		return nil
	}
}
