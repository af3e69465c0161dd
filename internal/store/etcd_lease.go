package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	etcd "go.etcd.io/etcd/client/v3"
)

var errLeaseExpired = errors.New("its lease has run out")

// keepAlive renews the lease, and resolves a write of unknown outcome, until the term ends.
func (e *etcdEngine) keepAlive() {
	tick := time.Tick(min(e.ttl/5, time.Second))
	for e.ctx.Err() == nil {
		askedAt := time.Now()
		termOver, err := e.renewLease()
		if termOver {
			e.endTerm(errLeaseExpired)
			return
		}

		e.recordRenewal(askedAt, err)
		if err == nil {
			go e.resolveUnconfirmedWrite() // In the background, because it may take longer than the lease lasts.
		}

		select {
		case <-tick:
		case <-e.ctx.Done():
		}
	}
}

func (e *etcdEngine) renewLease() (termOver bool, err error) {
	_, err = retry(e.ctx, func(ctx context.Context) (*etcd.LeaseKeepAliveResponse, error) {
		return e.client.KeepAliveOnce(ctx, e.lease)
	})
	if err != nil {
		return errors.Is(err, rpctypes.ErrLeaseNotFound), err
	}

	// A member of etcd that has lost its quorum can still renew a lease, but cannot read.
	leader, err := e.Leader(e.ctx)
	if err != nil {
		return false, err
	}
	return leader.Term != e.term, nil
}

// recordRenewal trusts a renewed lease for less time than etcd grants, since clocks differ in speed.
func (e *etcdEngine) recordRenewal(askedAt time.Time, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()

	e.renewErr = err
	if err == nil {
		e.leaseValidUntil = askedAt.Add(e.ttl * 9 / 10)
	}
}

func (e *etcdEngine) doubt() error {
	e.mu.Lock()
	defer e.mu.Unlock()

	// The monotonic clock stops while a machine is suspended, so the wall clock must agree.
	now := time.Now()
	validByMonotonicClock := now.Before(e.leaseValidUntil)
	validByWallClock := now.Round(0).Before(e.leaseValidUntil.Round(0))

	switch {
	case e.ctx.Err() != nil:
		return fmt.Errorf("%w to this replica, which no longer leads: %w", ErrUnavailable, context.Cause(e.ctx))
	case e.unconfirmedErr != nil:
		return e.unavailable(e.unconfirmedErr)
	case validByMonotonicClock && validByWallClock:
		return nil
	case e.renewErr != nil:
		return e.unavailable(fmt.Errorf("the leader cannot renew its lease: %w", e.renewErr))
	}
	return e.unavailable(errors.New("the leader has not renewed its lease in time"))
}

// close revokes the lease, so that the next leader need not wait for the lease to expire.
func (e *etcdEngine) close() error {
	e.endTerm(errors.New("it has resigned"))

	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	_, _ = e.client.Revoke(ctx, e.lease) // If this fails, the lease expires by itself.
	return nil
}
