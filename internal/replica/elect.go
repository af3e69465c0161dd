package replica

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/store"
)

const (
	// DefaultLease is how long the replicas are without a leader after one has died.
	DefaultLease = 5 * time.Second
	retryPause   = 200 * time.Millisecond
	// A replica that has been cut off for two leases hangs up on its proxies, so that they try the
	// others. All may be cut off, so the pause between such tries doubles, up to maxShedPause.
	maxShedPause = 5 * time.Minute
)

// Peers says how replicas find each other.
type Peers struct {
	Etcd  *store.Etcd
	Lease time.Duration
	// Listen is where this one takes the others' connections while it leads, and Advertise is how they
	// reach that. Port 0 means any free one, and in Advertise the one of Listen.
	Listen, Advertise string
}

// RunAmong leads or follows, term after term, until ctx ends. It fails only for what keeps it from starting.
func (r *Replica) RunAmong(ctx context.Context, peers Peers) error {
	r.patience, r.Control.Replicated = peers.Lease+3*time.Second, true
	ctx, stop := context.WithCancel(ctx)
	var shedding sync.WaitGroup
	defer shedding.Wait()
	defer stop()
	shedding.Go(func() { r.shedWhileCutOff(ctx, 2*peers.Lease) })

	var known store.Leader
	for {
		err := r.takeTurn(ctx, peers, &known)
		role, _, last := r.current()
		switch {
		case ctx.Err() != nil:
			return nil
		case role == nil && err != nil && !passing(err):
			return err
		case err == nil:
			continue
		case last == nil || last.Error() != err.Error():
			r.Log.Warn("this replica has no leader; it serves what it has, and keeps trying", "error", err)
		}
		r.mu.Lock()
		r.tell(err)
		r.mu.Unlock()
		time.Sleep(retryPause)
	}
}

func passing(err error) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Status == http.StatusServiceUnavailable || errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrUnknown) || errors.Is(err, errLink)
}

// takeTurn leads or follows for as long as that lasts. Without etcd, it tries the leader that it knew.
func (r *Replica) takeTurn(ctx context.Context, peers Peers, known *store.Leader) error {
	leader, unread := peers.Etcd.Leader(ctx)
	if unread == nil {
		*known = leader
	}
	switch {
	case known.Term == 0 && unread != nil:
		return unread
	case known.Term == 0:
		return r.campaign(ctx, peers)
	}
	following, stop := context.WithCancel(ctx)
	defer stop()
	go func(term int64) { peers.Etcd.AwaitEnd(following, term); stop() }(known.Term)
	switch err := r.follow(following, known.Info); {
	case following.Err() != nil:
		return nil
	case errors.Is(err, errLink) && unread != nil:
		return unread
	default:
		return err
	}
}

func (r *Replica) campaign(ctx context.Context, peers Peers) error {
	port, err := openPeerPort(r.Name, peers)
	if err != nil {
		return err
	}
	defer port.Close()
	term, err := peers.Etcd.Campaign(ctx, port.card, peers.Lease)
	if term == nil {
		return err
	}
	defer term.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(term.Context, stop)
	r.Log.Info("elected", "term", term.Number, "peer", port.address)
	if err = r.lead(ctx, term.Store, port); term.Context.Err() != nil {
		r.Log.Warn("no longer the leader", "term", term.Number, "cause", context.Cause(term.Context))
		return nil
	}
	return err
}

func (r *Replica) shedWhileCutOff(ctx context.Context, first time.Duration) {
	for tick, since, pause := time.Tick(retryPause), time.Now(), first; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		r.mu.Lock()
		if r.role == nil || r.role.LeaseErr() == nil {
			since, pause = time.Now(), first
		} else if time.Since(since) > pause {
			r.Log.Warn("this replica is cut off, and asks its proxies to try the others", "cause", r.role.LeaseErr())
			r.Port.Use(r.role)
			since, pause = time.Now(), min(2*pause, maxShedPause)
		}
		r.mu.Unlock()
	}
}
