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
	// others. All replicas may be cut off, so the pause between two hang-ups doubles, up to maxDisconnectPause.
	maxDisconnectPause = 5 * time.Minute
)

// Peers says how replicas find each other.
type Peers struct {
	Etcd  *store.Etcd
	Lease time.Duration
	// Listen is where this replica accepts its followers while it leads, and Advertise is the address that they dial.
	// Port 0 means any free port in Listen, and the port of Listen in Advertise.
	Listen, Advertise string
}

// RunAmong leads or follows, term after term, until ctx ends. It returns an error only if the replica cannot start.
func (r *Replica) RunAmong(ctx context.Context, peers Peers) error {
	r.leaderTimeout = peers.Lease + 3*time.Second
	r.Control.Replicated = true

	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { r.disconnectWhileCutOff(ctx, 2*peers.Lease) })

	var known store.Leader
	for {
		err := r.runTerm(ctx, peers, &known)
		role, _, lastProblem := r.current()
		if ctx.Err() != nil {
			return nil
		}
		if err == nil {
			continue
		}
		if role == nil && !isTemporary(err) {
			return err
		}

		if lastProblem == nil || lastProblem.Error() != err.Error() {
			r.Log.Warn("this replica has no leader; it serves what it has, and keeps trying", "error", err)
		}
		r.mu.Lock()
		r.setProblem(err)
		r.mu.Unlock()
		time.Sleep(retryPause)
	}
}

// isTemporary reports whether an error may go away without a change to this replica's flags or config.
func isTemporary(err error) bool {
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusServiceUnavailable {
		return true
	}
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrUnknown) || errors.Is(err, errLink)
}

// runTerm follows the leader, or campaigns if there is none, and returns when that role ends.
// It keeps the last leader in known, and follows that leader while etcd cannot be read.
func (r *Replica) runTerm(ctx context.Context, peers Peers, known *store.Leader) error {
	leader, etcdErr := peers.Etcd.Leader(ctx)
	if etcdErr == nil {
		*known = leader
	}
	if known.Term == 0 {
		if etcdErr != nil {
			return etcdErr
		}
		return r.campaign(ctx, peers)
	}

	termCtx, stop := context.WithCancel(ctx)
	defer stop()
	term := known.Term
	go func() {
		peers.Etcd.AwaitEnd(termCtx, term)
		stop()
	}()

	err := r.follow(termCtx, known.Info)
	if termCtx.Err() != nil {
		return nil
	}
	if errors.Is(err, errLink) && etcdErr != nil {
		return etcdErr
	}
	return err
}

// campaign tries to become the leader. If it wins, it leads until the term ends.
func (r *Replica) campaign(ctx context.Context, peers Peers) error {
	port, err := openPeerPort(r.Name, peers)
	if err != nil {
		return err
	}
	defer port.Close()
	term, err := peers.Etcd.Campaign(ctx, port.info, peers.Lease)
	if term == nil {
		return err
	}
	defer term.Close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(term.Context, stop)
	r.Log.Info("elected", "term", term.Number, "peer", port.address)
	err = r.lead(ctx, term.Store, port)
	if term.Context.Err() != nil {
		r.Log.Warn("no longer the leader", "term", term.Number, "cause", context.Cause(term.Context))
		return nil
	}
	return err
}

// disconnectWhileCutOff hangs up on the proxies while this replica may be out of date, so that they try the other replicas.
func (r *Replica) disconnectWhileCutOff(ctx context.Context, firstPause time.Duration) {
	tick := time.Tick(retryPause)
	since := time.Now()
	pause := firstPause
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}

		r.mu.Lock()
		if r.role == nil || r.role.LeaseErr() == nil {
			since = time.Now()
			pause = firstPause
		} else if time.Since(since) > pause {
			r.Log.Warn("this replica is cut off, and asks its proxies to try the others", "cause", r.role.LeaseErr())
			r.Port.Use(r.role) // The source stays the same. Use is called because it hangs up on every client.
			since = time.Now()
			pause = min(2*pause, maxDisconnectPause)
		}
		r.mu.Unlock()
	}
}
