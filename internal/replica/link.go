package replica

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/xds"
)

const (
	// updateInterval paces all that a follower is told, apart from sets and welcomes, which go at once.
	updateInterval = 100 * time.Millisecond
	// standingInterval paces the digests, and the list of the replicas.
	standingInterval = time.Second
)

// link is the leader's end of one follower's link.
type link struct {
	*leader
	name     string
	since    time.Time
	welcomes *outbox[welcome]
	sent     atomic.Pointer[snapshot.Set]

	// These belong to the reader.
	streams map[uint64]xds.Recorder
	sinks   map[uint64]sink
}

type sink struct {
	record func([]byte) error
	close  context.CancelFunc
}

func (l *leader) serveLink(w http.ResponseWriter, call *http.Request) {
	var h hello
	reports := gob.NewDecoder(call.Body)
	if reports.Decode(&h) != nil {
		return
	}
	if h.Config != nil {
		if err := l.ApplyAtStart(*h.Config, h.Prune); err != nil {
			problem, ok := errors.AsType[*api.Problem](err)
			if !ok {
				problem = api.StoreUnavailable.Errorf("%v", err)
			}
			w.WriteHeader(problem.Status)
			_ = json.NewEncoder(w).Encode(problem) // The follower tries again.
			return
		}
	}
	k := &link{leader: l, name: h.Name, since: time.Now().UTC(), welcomes: newOutbox[welcome](), streams: map[uint64]xds.Recorder{}, sinks: map[uint64]sink{}}
	ctx, end := context.WithCancelCause(call.Context())
	defer context.AfterFunc(l.stopped, func() { end(errors.New("this replica no longer leads")) })()
	l.replica.Log.Info("replica linked", "replica", k.name)
	go func() { end(k.read(ctx, reports)) }()
	end(k.write(ctx, w))
	l.replica.Log.Info("replica unlinked; its proxies are lost until they connect again", "replica", k.name, "cause", context.Cause(ctx))
}

// write keeps the follower up to date. One that is slow skips sets, and delays nobody.
func (k *link) write(ctx context.Context, w http.ResponseWriter) error {
	var (
		updates, tick = gob.NewEncoder(w), time.Tick(updateInterval)
		last          update
		holds         contents
		proven        map[string]*snapshot.View
		records       []access.Record
		listed        time.Time
	)
	for first := true; ; first = false {
		// In this order, a welcome with no doubt follows every set that its proxy can have seen.
		u := update{Welcomes: k.welcomes.take(), Measuring: k.Measuring()}
		if doubt := k.LeaseErr(); doubt != nil {
			u.Doubt = doubt.Error()
		}
		set, replaced := k.Cache().Set()
		if now := k.Proven(); set != nil && (set != k.sent.Swap(set) || !maps.Equal(now, proven)) {
			u.Serving, holds = pack(set, now, holds)
			proven = now
		}
		if now := k.replica.Keyring.Records(); first || len(now) > 0 && (len(records) == 0 || &now[0] != &records[0]) {
			u.Tokens, records = &tokens{now}, now
		}
		if time.Since(listed) > standingInterval {
			u.Replicas, listed = k.replicas(), time.Now()
		}
		if u.Serving != nil || u.Tokens != nil || len(u.Replicas)+len(u.Welcomes) > 0 || u.Doubt != last.Doubt || u.Measuring != last.Measuring {
			if err := errors.Join(updates.Encode(u), http.NewResponseController(w).Flush()); err != nil {
				return err
			}
		}
		last = u
		select {
		case <-ctx.Done():
			return nil
		case <-replaced:
		case <-k.welcomes.filled:
		case <-tick:
		}
	}
}

// read takes the follower's reports. When they end, so do all its streams.
func (k *link) read(ctx context.Context, reports *gob.Decoder) error {
	defer func() {
		for _, stream := range k.streams {
			stream.Close()
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.links, k)
	}()
	for {
		var batch []report
		if err := reports.Decode(&batch); err != nil {
			return err
		}
		for _, r := range batch {
			if err := k.take(ctx, r); err != nil {
				return err
			}
		}
	}
}

func (k *link) take(ctx context.Context, r report) error {
	stream := k.streams[r.Stream]
	switch r.Kind {
	case connected:
		k.connect(r)
	case sent:
		k.Count(r.Response.Type, "sent")
		stream.Sent(*r.Response)
	case held:
		stream.Held(r.Text)
	case acked:
		k.Count(r.Type, "acked")
		stream.Acked(r.Type)
	case nacked:
		k.Count(r.Type, "nacked")
		stream.Nacked(r.Type, r.Text)
	case asks:
		stream.Asks(r.Type, r.Names)
	case sinkOpened:
		open, stop := context.WithCancel(ctx)
		k.sinks[r.Stream] = sink{k.Sink(open, r.Proxy.Group, r.Proxy.ID), stop}
	case figures:
		if s, open := k.sinks[r.Stream]; open { // The last may come after the close.
			_ = s.record(r.Figures) // A proxy that sends nonsense has no figures.
		}
	case closed:
		if stream != nil {
			stream.Close()
		} else {
			k.sinks[r.Stream].close()
		}
		delete(k.streams, r.Stream)
		delete(k.sinks, r.Stream)
	case standing:
		return k.compare(*r.Self, r.Sequence)
	}
	return nil
}

func (k *link) connect(r report) {
	w := welcome{Stream: r.Stream}
	if stream, err := k.Connect(*r.Proxy); err != nil {
		w.Refusal = err.Error()
	} else {
		k.streams[r.Stream] = stream
		w.Spared, w.Known = stream.Spared()
	}
	k.welcomes.add(w)
}

// compare ends the link of a follower that serves other bytes than it was sent. The next link sends it everything.
func (k *link) compare(follower api.Replica, sequence uint64) error {
	set := k.sent.Load()
	differs := set != nil && set.Sequence == sequence && set.Digest() != follower.Digest
	k.mu.Lock()
	defer k.mu.Unlock()
	follower.Since = k.since
	if k.links[k] = follower; !differs {
		return nil
	}
	k.repairs[k.name]++
	k.replica.Log.Error("a replica serves other bytes than the leader, and is being repaired", "replica", k.name, "version", follower.Version, "digest", follower.Digest)
	return errors.New("its digest differs")
}
