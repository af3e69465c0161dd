package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	etcd "go.etcd.io/etcd/client/v3"
)

// While a restore runs, formatKey holds a marker: restoringPrefix and a random text.
// The marker keeps replicas away, and says which restore owns the prefix.
const restoringPrefix = "restoring "

func isRestoring(format string) bool { return strings.HasPrefix(format, restoringPrefix) }

// Restore fills an empty prefix. No replica uses the prefix until the restore is complete.
// A restore that was interrupted can be repeated.
func (e *Etcd) Restore(ctx context.Context, contents Contents) error {
	marker := restoringPrefix + rand.Text()
	format, err := e.initFormat(ctx, marker)
	if err != nil {
		return err
	}
	if !isRestoring(format) {
		return fmt.Errorf("the prefix %s in etcd %w; restore into another --etcd-prefix", e.prefix, ErrOccupied)
	}

	if format != marker { // Take over from a restore that was interrupted.
		err := e.restoreStep(ctx, format, marker,
			e.putOp(formatKey, marker),
			e.deleteOp(dataPrefix, etcd.WithPrefix()),
			e.deleteOp(partPrefix, etcd.WithPrefix()))
		if err != nil {
			return err
		}
	}

	if err := e.restoreValues(ctx, marker, contents.values); err != nil {
		return err
	}

	finished := strconv.Itoa(Format)
	return e.restoreStep(ctx, marker, finished, e.putOp(formatKey, finished))
}

func (e *Etcd) restoreValues(ctx context.Context, marker string, values map[string][]byte) error {
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(values)), MaxBatch) {
		batch := map[string][]byte{}
		for _, key := range keys {
			batch[key] = values[key]
		}

		operations, parts := e.planWrite(batch)
		for _, part := range parts {
			if err := e.restoreStep(ctx, marker, marker, e.putOp(part.name, string(part.content))); err != nil {
				return err
			}
		}
		if err := e.restoreStep(ctx, marker, marker, operations...); err != nil {
			return err
		}
	}
	return nil
}

// restoreStep does the operations if formatKey holds formatBefore. If the key holds
// formatAfter instead, an earlier attempt did the step and only its reply was lost.
func (e *Etcd) restoreStep(ctx context.Context, formatBefore, formatAfter string, operations ...etcd.Op) error {
	reply, err := e.txn(ctx, []etcd.Cmp{e.hasValue(formatKey, formatBefore)}, operations, formatKey)
	if err != nil {
		return err
	}
	if !reply.Succeeded && valueReadInstead(reply) != formatAfter {
		return errors.New("another restore has taken the prefix over")
	}
	return nil
}
