package store

import (
	"errors"
	"fmt"

	etcd "go.etcd.io/etcd/client/v3"
)

// Every commit is a transaction with two conditions:
//
//  1. The leader key is still that of this term. So a replaced leader cannot write.
//  2. The fence key holds the value that the previous write left. Each commit moves the fence,
//     so of all the attempts at one commit at most one succeeds, however late they reach etcd.

// fence returns the value of fenceKey after a number of writes in this term.
func (e *etcdEngine) fence(writeCount int) string {
	return fmt.Sprintf("%x/%d", e.lease, writeCount)
}

func (e *etcdEngine) isLeader() etcd.Cmp {
	return etcd.Compare(etcd.CreateRevision(e.prefix+leaderKey), "=", e.term)
}

// doIfLeader does an operation that needs no fence. After the end of the term it does nothing, and returns no error.
func (e *etcdEngine) doIfLeader(operation etcd.Op) error {
	_, err := e.txn(e.ctx, []etcd.Cmp{e.isLeader()}, []etcd.Op{operation})
	return err
}

// moveFence does the operations and sets the fence to next, if both conditions hold. It reports
// whether the fence is at next afterwards, which may be the work of an attempt whose reply was lost.
// The caller holds writeMu.
func (e *etcdEngine) moveFence(next string, operations []etcd.Op) (moved bool, err error) {
	conditions := []etcd.Cmp{e.isLeader(), e.hasValue(fenceKey, e.fence(e.writeCount))}
	operations = append(operations, e.putOp(fenceKey, next))

	reply, err := e.txn(e.ctx, conditions, operations, fenceKey)
	if err != nil {
		return false, err
	}
	return reply.Succeeded || valueReadInstead(reply) == next, nil
}

// commit treats every error as an unknown outcome: even "database space exceeded" can come from a write that has happened.
// The caller holds writeMu.
func (e *etcdEngine) commit(operations []etcd.Op) error {
	moved, err := e.moveFence(e.fence(e.writeCount+1), operations)
	if err != nil {
		e.setUnconfirmed(err)
		return fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	if !moved {
		e.endTerm(errLeaseExpired)
		// An earlier attempt may have succeeded before the next leader moved the fence.
		return fmt.Errorf("%w, and this replica no longer leads", ErrUnknown)
	}

	e.writeCount++
	return nil
}

// resolveUnconfirmedWrite moves the fence past a write of unknown outcome, so that the write can no longer happen.
// If the write has already happened, its caller got an error and now has an older state than etcd. The term then ends.
func (e *etcdEngine) resolveUnconfirmedWrite() {
	if !e.writeMu.TryLock() {
		return // The next renewal of the lease tries again.
	}
	defer e.writeMu.Unlock()

	if e.unconfirmedErr == nil {
		return
	}

	pastTheWrite := e.writeCount + 2 // The unconfirmed write itself sets writeCount + 1.
	moved, err := e.moveFence(e.fence(pastTheWrite), nil)
	if err != nil {
		e.setUnconfirmed(err)
		return
	}
	if !moved {
		e.endTerm(errors.New("a write that seemed to fail has happened, and must be read back"))
		return
	}

	e.writeCount = pastTheWrite
	e.setUnconfirmed(nil)
}

func (e *etcdEngine) setUnconfirmed(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unconfirmedErr = err
}
