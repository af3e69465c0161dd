package history

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/store"
)

// This does not compile unless all the shards fit into one batch, together with the key of format 1.
const _ uint = store.MaxBatch - discovery.ShardCount - 1

// parallelReads keeps a new leader from waiting for one round trip to etcd for each shard.
const parallelReads = 16

// Endpoints returns the last checkpoint of discovery, which is the zero value in a new store.
func (h *History) Endpoints() (discovery.Checkpoint, error) {
	var checkpoint discovery.Checkpoint
	if err := h.store.Get(format1EndpointsKey, &checkpoint); !errors.Is(err, ErrNotFound) {
		return checkpoint, err
	}

	keys, err := h.store.Keys(shardPrefix)
	if err != nil || len(keys) == 0 {
		return checkpoint, err
	}

	shards := make([][]*discovery.Record, len(keys))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, key := range keys {
		reads.Go(func() error { return h.store.Get(key, &shards[i]) })
	}
	if err := reads.Wait(); err != nil {
		return checkpoint, err
	}
	return discovery.Join(slices.Concat(shards...)), nil
}

// SaveEndpoints stores some shards of discovery's checkpoint: all of them, or none.
//
// A save of every shard, as each server's first one is, replaces the checkpoint of format 1 in the same commit.
func (h *History) SaveEndpoints(shards discovery.Shards) error {
	batch := store.Batch{}
	for n, records := range shards {
		key := fmt.Sprintf("%s%03d", shardPrefix, n)
		batch[key] = nil
		if len(records) > 0 {
			batch[key] = records
		}
	}
	if len(shards) == discovery.ShardCount {
		batch[format1EndpointsKey] = nil
	}
	return h.put(batch)
}
