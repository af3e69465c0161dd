package discovery

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"example.com/controlplane/internal/spec"
)

// ShardCount is how many parts a checkpoint has. All of them fit into one commit of the store, so a checkpoint is never
// half written. A record's address picks its shard. So the change of one instance rewrites one shard, however
// large its backend is, and however many backends have it.
const ShardCount = 112

// Shards holds the whole content of some shards, by number. That of an empty shard is nil.
type Shards map[int][]*Record

// Owner is the name in the registry, or else the cluster, that a record belongs to.
// The zero value owns one record, which describes the registry as a whole.
type Owner struct {
	Registry string `json:"registry,omitempty"`
	Cluster  string `json:"cluster,omitempty"`
}

// Record is what a checkpoint holds of one address of one owner. It never changes.
type Record struct {
	Address string `json:"address,omitempty"` // Empty in the one record that describes the owner as a whole.
	Owner

	ColdStartAt  time.Time      `json:"cold_start_at,omitzero"` // See [Checkpoint].
	Filling      bool           `json:"filling,omitempty"`
	Pool         *poolState     `json:"pool,omitempty"`
	Registration *Registration  `json:"registration,omitempty"`
	Listed       *Instance      `json:"listed,omitempty"` // As a source other than the registry lists it.
	Served       *spec.Endpoint `json:"served,omitempty"`
	Check        *savedCheck    `json:"check,omitempty"`
}

type poolState struct {
	Key         string `json:"key"` // See poolKey.
	InForce     bool   `json:"in_force"`
	Provisional bool   `json:"provisional,omitempty"`
}

type savedCheck struct {
	ID        string    `json:"id,omitempty"`        // Of the instance that was checked.
	Fault     string    `json:"fault,omitempty"`     // Empty for a ready instance.
	KeptSince time.Time `json:"kept_since,omitzero"` // Set while the instance is kept with no answer.
}

func (r *Record) shard() int {
	return int(crc32.ChecksumIEEE([]byte(cmp.Or(r.Address, r.Cluster, r.Registry))) % ShardCount)
}

func compareRecords(a, b *Record) int {
	return cmp.Or(strings.Compare(a.Address, b.Address), strings.Compare(a.Registry, b.Registry), strings.Compare(a.Cluster, b.Cluster))
}

// sameAs reports whether the other record, of the same owner, is not worth a write.
func (r *Record) sameAs(other *Record) bool {
	return r.Address == other.Address &&
		r.ColdStartAt.Equal(other.ColdStartAt) &&
		r.Filling == other.Filling &&
		bothNilOr(r.Pool, other.Pool, equal) &&
		bothNilOr(r.Registration, other.Registration, (*Registration).sameAs) &&
		bothNilOr(r.Listed, other.Listed, sameInstance) &&
		bothNilOr(r.Served, other.Served, equal) &&
		bothNilOr(r.Check, other.Check, (*savedCheck).sameAs)
}

// sameAs ignores the text of a fault, which may differ at every check: it can have a port or a duration in it.
func (c *savedCheck) sameAs(other *savedCheck) bool {
	return c.ID == other.ID && (c.Fault == "") == (other.Fault == "") && c.KeptSince.Equal(other.KeptSince)
}

func sameInstance(a, b *Instance) bool {
	rest := *a
	rest.Restarts = b.Restarts
	return rest == *b && bothNilOr(a.Restarts, b.Restarts, equal)
}

func equal[T comparable](a, b *T) bool { return *a == *b }

func bothNilOr[T any](a, b *T, same func(a, b *T) bool) bool {
	if a == nil || b == nil {
		return a == b
	}
	return same(a, b)
}

// shardSet is the newest checkpoint. In its zero value no shard is saved yet.
type shardSet [ShardCount]struct {
	records map[Owner][]*Record // In order of address.
	saved   bool                // The store has these records.
}

// replace sets all the records of an owner.
func (s *shardSet) replace(owner Owner, records []*Record) {
	var byShard [ShardCount][]*Record
	for _, r := range records {
		n := r.shard()
		byShard[n] = append(byShard[n], r)
	}

	for n, next := range &byShard {
		shard := &s[n]
		slices.SortFunc(next, compareRecords)
		if !slices.EqualFunc(shard.records[owner], next, (*Record).sameAs) {
			shard.saved = false
		}

		if len(next) == 0 {
			delete(shard.records, owner)
			continue
		}
		if shard.records == nil {
			shard.records = map[Owner][]*Record{}
		}
		shard.records[owner] = next // Even if they are the same, or the old records would keep old listings in memory.
	}
}

// flush saves the shards that the store does not have.
func (s *shardSet) flush(save func(Shards) error) error {
	unsaved := Shards{}
	for n := range s {
		if s[n].saved {
			continue
		}
		var all []*Record
		for _, records := range s[n].records {
			all = append(all, records...)
		}
		slices.SortFunc(all, compareRecords) // The records of one address compress well side by side.
		unsaved[n] = all
	}
	if len(unsaved) == 0 {
		return nil
	}

	if err := save(unsaved); err != nil {
		return err
	}
	for n := range unsaved {
		s[n].saved = true
	}
	return nil
}
