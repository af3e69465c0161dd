package replica

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/xds"
)

const (
	// updateInterval is how often the leader looks for news for a follower. Sets and connect replies do not wait for it.
	updateInterval = 100 * time.Millisecond
	// statusInterval is how often a follower reports its digest, and the leader sends the list of replicas.
	statusInterval = time.Second
)

// link is the leader's end of one follower's link. One goroutine reads reports, and another writes updates.
type link struct {
	*leader
	name           string
	since          time.Time
	connectReplies *outbox[connectReply]
	sent           atomic.Pointer[snapshot.Set] // The last set that the follower was sent.

	// Only the reading goroutine uses these. The key is the stream's number.
	streams map[uint64]xds.Recorder
	sinks   map[uint64]sink
}

// sink is a proxy's stream of metrics to a follower.
type sink struct {
	record func([]byte) error
	close  context.CancelFunc
}

// serveLink serves one follower until its link breaks, or the controller has stopped.
func (l *leader) serveLink(w http.ResponseWriter, call *http.Request) {
	var h hello
	reports := gob.NewDecoder(call.Body)
	if reports.Decode(&h) != nil {
		return
	}
	if h.Config != nil {
		if err := l.controller.Configs.ApplyAtStart(*h.Config, h.Prune); err != nil {
			refuseLink(w, err)
			return
		}
	}

	k := &link{
		leader:         l,
		name:           h.Name,
		since:          time.Now().UTC(),
		connectReplies: newOutbox[connectReply](),
		streams:        map[uint64]xds.Recorder{},
		sinks:          map[uint64]sink{},
	}
	ctx, end := context.WithCancelCause(call.Context())
	stopWatching := context.AfterFunc(l.stopped, func() { end(errors.New("this replica no longer leads")) })
	defer stopWatching()

	l.replica.Log.Info("replica linked", "replica", k.name)
	go func() { end(k.read(ctx, reports)) }()
	end(k.write(ctx, w))
	l.replica.Log.Info("replica unlinked; its proxies are lost until they connect again", "replica", k.name, "cause", context.Cause(ctx))
}

// refuseLink tells a follower why its config was not applied.
func refuseLink(w http.ResponseWriter, err error) {
	problem, ok := errors.AsType[*api.Problem](err)
	if !ok {
		problem = api.StoreUnavailable.Errorf("%v", err)
	}
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem) // If this fails, the follower tries again.
}

// read applies the follower's reports. When the reports end, it closes all the follower's streams.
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
			if err := k.apply(ctx, r); err != nil {
				return err
			}
		}
	}
}

func (k *link) apply(ctx context.Context, r report) error {
	stream := k.streams[r.Stream]
	switch r.Kind {
	case kindConnected:
		k.connect(r)
	case kindNotice:
		k.notify(ctx, r)
	case kindSent:
		k.Count(r.Response.Type, "sent")
		stream.Sent(*r.Response)
	case kindHeld:
		stream.Held(r.Text)
	case kindHeldFrom:
		stream.HeldFrom(r.Text)
	case kindAcked:
		k.Count(r.Type, "acked")
		stream.Acked(r.Type)
	case kindNacked:
		k.Count(r.Type, "nacked")
		stream.Nacked(r.Type, r.Text)
	case kindAsks:
		stream.Asks(r.Type, r.Names)
	case kindSinkOpened:
		sinkCtx, cancel := context.WithCancel(ctx)
		k.sinks[r.Stream] = sink{record: k.Sink(sinkCtx, r.Proxy.Group, r.Proxy.ID), close: cancel}
	case kindMetrics:
		if s, open := k.sinks[r.Stream]; open { // A stream's last message may come after its close.
			_ = s.record(r.Figures) // A proxy whose messages cannot be decoded has no metrics.
		}
	case kindClosed:
		if stream != nil {
			stream.Close()
		} else {
			k.sinks[r.Stream].close()
		}
		delete(k.streams, r.Stream)
		delete(k.sinks, r.Stream)
	case kindStatus:
		return k.checkStatus(*r.Self, r.Sequence)
	}
	return nil
}

// connect puts a follower's proxy on the roster, and queues the reply.
func (k *link) connect(r report) {
	reply := connectReply{Stream: r.Stream}
	if stream, err := k.Connect(*r.Proxy); err != nil {
		reply.Refusal = err.Error()
	} else {
		k.streams[r.Stream] = stream
		reply.Spared, reply.Known = stream.Spared()
	}
	k.connectReplies.add(reply)
}

// notify passes on the notice of a follower's proxy, and queues the reply.
func (k *link) notify(ctx context.Context, r report) {
	reply := connectReply{Stream: r.Stream}
	if err := k.Notify(ctx, *r.Notice); err != nil {
		reply.Refusal = err.Error()
	}
	k.connectReplies.add(reply)
}

// checkStatus records a follower's status. If the follower serves other bytes than it was sent,
// checkStatus returns an error. That ends the link, and the next link sends everything again.
func (k *link) checkStatus(follower api.Replica, sequence uint64) error {
	set := k.sent.Load()
	differs := set != nil && set.Sequence == sequence && set.Digest() != follower.Digest

	k.mu.Lock()
	defer k.mu.Unlock()
	follower.Since = k.since
	k.links[k] = follower
	if !differs {
		return nil
	}

	k.repairs[k.name]++
	k.replica.Log.Error("a replica serves other bytes than the leader, and is being repaired",
		"replica", k.name, "version", follower.Version, "digest", follower.Digest)
	return errors.New("its digest differs")
}
