package replica

import (
	"bytes"
	"context"
	"errors"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/xds"
)

// maxBacklog bounds the figures that wait for a slow link. Those past it are dropped, and so are unknown.
const maxBacklog = 64 << 20

// relayed is the evidence of a follower's stream, on its way to the leader.
type relayed struct {
	reports *outbox[report]
	welcome
}

// Connect waits for the leader's welcome, which comes after every set so far. With no link, the proxy is served unheard.
func (f *follower) Connect(proxy release.Proxy) (xds.Recorder, error) {
	number, arrival := f.streams.Add(1), make(chan welcome, 1)
	f.arriving.Store(number, arrival)
	defer f.arriving.Delete(number)
	f.reports.add(report{Kind: connected, Stream: number, Proxy: &proxy})
	select {
	case <-f.ctx.Done():
		return xds.NopRecorder, nil
	case w := <-arrival:
		if w.Refusal != "" {
			return nil, errors.New(w.Refusal)
		}
		return relayed{f.reports, w}, nil
	}
}

func (s relayed) Sent(r release.Response) {
	if r.Complete {
		r.Names = nil
	}
	s.reports.add(report{Kind: sent, Stream: s.Stream, Response: &r})
}

func (s relayed) Held(reason string) {
	s.reports.add(report{Kind: held, Stream: s.Stream, Text: reason})
}
func (s relayed) Acked(typ string) { s.reports.add(report{Kind: acked, Stream: s.Stream, Type: typ}) }
func (s relayed) Close()           { s.reports.add(report{Kind: closed, Stream: s.Stream}) }

func (s relayed) Nacked(typ, text string) {
	s.reports.add(report{Kind: nacked, Stream: s.Stream, Type: typ, Text: text})
}

func (s relayed) Asks(typ string, names []string) {
	s.reports.add(report{Kind: asks, Stream: s.Stream, Type: typ, Names: names})
}

func (s relayed) Spared() ([]string, bool) { return s.welcome.Spared, s.Known }

// Count leaves that to the leader, which counts the evidence.
func (f *follower) Count(snapshot.Type, string) {}

// Sink passes figures on while the leader has a use for them, and otherwise only that they came.
func (f *follower) Sink(ctx context.Context, group, node string) func([]byte) error {
	number := f.streams.Add(1)
	f.reports.add(report{Kind: sinkOpened, Stream: number, Proxy: &release.Proxy{ID: node, Group: group}})
	context.AfterFunc(ctx, func() { f.reports.add(report{Kind: closed, Stream: number}) })
	return func(message []byte) error {
		r := report{Kind: figures, Stream: number}
		if f.measuring.Load() && f.backlog.Add(int64(len(message))) < maxBacklog {
			r.Figures = bytes.Clone(message)
		}
		f.reports.add(r)
		return nil
	}
}
