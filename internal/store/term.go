package store

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
)

// Leader is the replica that holds the lease.
type Leader struct {
	Term int64  // etcd's revision when the leader was elected, or 0 if there is no leader.
	Info []byte // What the leader passed to [Etcd.Campaign].
}

// Leader reads who leads now.
func (e *Etcd) Leader(ctx context.Context) (Leader, error) {
	leader, _, err := e.readLeader(ctx)
	return leader, err
}

// readLeader also returns etcd's current revision.
func (e *Etcd) readLeader(ctx context.Context) (leader Leader, revision int64, err error) {
	reply, err := e.read(ctx, leaderKey)
	if err != nil {
		return Leader{}, 0, e.unavailable(err)
	}
	if len(reply.Kvs) > 0 {
		leader = Leader{Term: reply.Kvs[0].CreateRevision, Info: reply.Kvs[0].Value}
	}
	return leader, reply.Header.Revision, nil
}

// AwaitEnd returns once etcd has said that a term is over, or ctx has ended. Only a read decides.
// A watch just starts the next read sooner, so a watch that is cancelled, compacted or silent costs a second at most.
func (e *Etcd) AwaitEnd(ctx context.Context, term int64) {
	for ctx.Err() == nil {
		leader, revision, err := e.readLeader(ctx)
		if err == nil && leader.Term != term {
			return
		}

		pause, endPause := context.WithTimeout(ctx, attemptTimeout)
		if err == nil {
			change := <-e.client.Watch(pause, e.prefix+leaderKey, etcd.WithRev(revision+1))
			if len(change.Events) > 0 {
				endPause()
			}
		}
		<-pause.Done()
		endPause()
	}
}

// Term is one replica's time as the leader. A write to its store succeeds only while etcd has the term's lease.
type Term struct {
	*Store
	Number int64 // Higher than the number of every earlier term.
	// Context ends when the term is known to be over, with the cause.
	Context context.Context
}

// Campaign makes this replica the leader. It returns nil if there already is a leader. The other
// replicas read leaderInfo, which must differ from that of every other campaign. Close the term to resign.
func (e *Etcd) Campaign(ctx context.Context, leaderInfo []byte, ttl time.Duration) (*Term, error) {
	format, err := e.initFormat(ctx, strconv.Itoa(Format))
	if err != nil {
		return nil, e.unavailable(err)
	}
	if err := e.checkFormat(format); err != nil {
		return nil, err
	}

	candidate, err := e.newEngine(ctx, ttl)
	if err != nil {
		return nil, err
	}

	leader, revision, err := candidate.tryToLead(ctx, leaderInfo, format)
	if err != nil || !bytes.Equal(leader.Info, leaderInfo) {
		return nil, errors.Join(err, candidate.close())
	}
	candidate.term = leader.Term
	go candidate.keepAlive()

	if err := candidate.loadKeys(revision); err != nil {
		return nil, errors.Join(err, candidate.close())
	}
	formatNumber, _ := strconv.Atoi(format) // checkFormat has passed it.
	return &Term{Store: newStore(candidate, formatNumber), Number: candidate.term, Context: candidate.ctx}, nil
}

// newEngine returns an engine that has a new lease, and does not lead yet.
func (e *Etcd) newEngine(ctx context.Context, ttl time.Duration) (*etcdEngine, error) {
	askedAt := time.Now()
	lease, err := retry(ctx, func(ctx context.Context) (*etcd.LeaseGrantResponse, error) {
		return e.client.Grant(ctx, int64(ttl.Seconds()))
	})
	if err != nil {
		return nil, e.unavailable(err)
	}

	candidate := &etcdEngine{Etcd: e, lease: lease.ID, ttl: ttl, cache: map[string]*cacheEntry{}, parts: map[string][]string{}}
	candidate.ctx, candidate.endTerm = context.WithCancelCause(context.WithoutCancel(ctx))
	candidate.recordRenewal(askedAt, nil)
	return candidate, nil
}

// tryToLead takes the leader key if the key is free. It returns whoever leads afterwards, and etcd's revision.
func (e *etcdEngine) tryToLead(ctx context.Context, leaderInfo []byte, format string) (leader Leader, revision int64, err error) {
	conditions := []etcd.Cmp{e.isAbsent(leaderKey), e.hasValue(formatKey, format)}
	operations := []etcd.Op{
		e.putOp(leaderKey, string(leaderInfo), etcd.WithLease(e.lease)),
		e.putOp(fenceKey, e.fence(0)),
	}
	_, txnErr := e.txn(ctx, conditions, operations)

	// The transaction may have succeeded with its reply lost, so only a read says who has won.
	leader, revision, err = e.readLeader(ctx)
	if err != nil {
		return Leader{}, 0, err
	}
	if leader.Term == 0 && txnErr != nil {
		return Leader{}, 0, e.unavailable(txnErr)
	}
	return leader, revision, nil
}
