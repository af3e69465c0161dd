package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	etcd "go.etcd.io/etcd/client/v3"
)

// Leader is the replica that holds the lease.
type Leader struct {
	Term int64 // etcd's revision when it was elected, or 0 if there is no leader.
	Info []byte
}

// Leader reads who leads now.
func (e *Etcd) Leader(ctx context.Context) (Leader, error) {
	leader, _, err := e.leader(ctx)
	return leader, err
}

func (e *Etcd) leader(ctx context.Context) (leader Leader, revision int64, err error) {
	reply, err := e.read(ctx, leaderKey)
	if err != nil {
		return leader, 0, fmt.Errorf("%w at %s: %w", ErrUnavailable, e.urls, err)
	}
	if len(reply.Kvs) > 0 {
		leader = Leader{reply.Kvs[0].CreateRevision, reply.Kvs[0].Value}
	}
	return leader, reply.Header.Revision, nil
}

// AwaitEnd returns once etcd has said that a term is over, or ctx has ended. A watch only prompts
// the next read, so one that is cancelled, compacted or silent costs a second at most.
func (e *Etcd) AwaitEnd(ctx context.Context, term int64) {
	for ctx.Err() == nil {
		leader, revision, err := e.leader(ctx)
		if err == nil && leader.Term != term {
			return
		}
		watching, stop := context.WithTimeout(ctx, tryTimeout)
		if err == nil {
			if change := <-e.client.Watch(watching, e.prefix+leaderKey, etcd.WithRev(revision+1)); len(change.Events) > 0 {
				stop()
			}
		}
		<-watching.Done()
		stop()
	}
}

// Term is one replica's time as the leader. Each write of its store holds only while etcd has the term's lease.
type Term struct {
	*Store
	Number int64 // It is above that of every earlier term.
	// Context ends when the term is known to be over, with the cause.
	Context context.Context
}

// Campaign makes this replica the leader, unless there is one: then it returns nil. The card,
// which no other campaign may share, is for the other replicas to read. Close the term to resign.
func (e *Etcd) Campaign(ctx context.Context, card []byte, ttl time.Duration) (*Term, error) {
	format, err := e.claim(ctx, strconv.Itoa(Format))
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnavailable, e.urls, err)
	}
	if err := e.checkFormat(format); err != nil {
		return nil, err
	}
	asked := time.Now()
	lease, err := persist(ctx, func(ctx context.Context) (*etcd.LeaseGrantResponse, error) {
		return e.client.Grant(ctx, int64(ttl.Seconds()))
	})
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnavailable, e.urls, err)
	}
	m := &mirror{Etcd: e, lease: lease.ID, ttl: ttl, entries: map[string]*entry{}, parts: map[string][]string{}}
	m.ctx, m.end = context.WithCancelCause(context.WithoutCancel(ctx))
	m.renewed(asked, nil)

	_, failed := e.txn(ctx, []etcd.Cmp{e.lacks(leaderKey), e.has(formatKey, format)},
		[]etcd.Op{e.put(leaderKey, string(card), etcd.WithLease(lease.ID)), e.put(fenceKey, m.fence(0))})
	// Whatever that reply was, a read says who has won.
	leader, revision, err := e.leader(ctx)
	if err == nil && leader.Term == 0 && failed != nil {
		err = fmt.Errorf("%w at %s: %w", ErrUnavailable, e.urls, failed)
	}
	if err != nil || string(leader.Info) != string(card) {
		return nil, errors.Join(err, m.close())
	}
	m.term = leader.Term
	go m.keep()
	if err := m.load(revision); err != nil {
		return nil, errors.Join(err, m.close())
	}
	return &Term{&Store{engine: m}, m.term, m.ctx}, nil
}

var errDeposed = errors.New("its lease has run out")

// keep renews the lease, and settles a write whose outcome is unknown, until the term ends.
func (m *mirror) keep() {
	for tick := time.Tick(min(m.ttl/5, time.Second)); m.ctx.Err() == nil; {
		asked := time.Now()
		_, err := persist(m.ctx, func(ctx context.Context) (*etcd.LeaseKeepAliveResponse, error) {
			return m.client.KeepAliveOnce(ctx, m.lease)
		})
		over := errors.Is(err, rpctypes.ErrLeaseNotFound)
		if err == nil {
			// A member that has lost its quorum can still renew a lease, but cannot read.
			var leader Leader
			leader, err = m.Leader(m.ctx)
			over = err == nil && leader.Term != m.term
		}
		if over {
			m.end(errDeposed)
			return
		}
		if m.renewed(asked, err); err == nil {
			go m.settle() // It may take longer than the lease has left.
		}
		select {
		case <-tick:
		case <-m.ctx.Done():
		}
	}
}

// renewed takes the result of a renewal. The lease is trusted for less than etcd gives it, since clocks differ in speed.
func (m *mirror) renewed(asked time.Time, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure = err; err == nil {
		m.sureUntil = asked.Add(m.ttl * 9 / 10)
	}
}

func (m *mirror) doubt() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch now := time.Now(); {
	case m.ctx.Err() != nil:
		return fmt.Errorf("%w to this replica, which no longer leads: %w", ErrUnavailable, context.Cause(m.ctx))
	case m.unsettled != nil:
		return fmt.Errorf("%w at %s: %w", ErrUnavailable, m.urls, m.unsettled)
	// The monotonic clock stands still while a machine is suspended, so the wall clock has a say too.
	case now.Before(m.sureUntil) && now.Round(0).Before(m.sureUntil.Round(0)):
		return nil
	case m.failure != nil:
		return fmt.Errorf("%w at %s: the leader cannot renew its lease: %w", ErrUnavailable, m.urls, m.failure)
	}
	return fmt.Errorf("%w at %s: the leader has not renewed its lease in time", ErrUnavailable, m.urls)
}

// close gives the lease up, so that another replica need not wait it out.
func (m *mirror) close() error {
	m.end(errors.New("it has resigned"))
	ctx, cancel := context.WithTimeout(context.Background(), tryTimeout)
	defer cancel()
	_, _ = m.client.Revoke(ctx, m.lease) // Otherwise it runs out.
	return nil
}
