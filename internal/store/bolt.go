package store

import (
	"bytes"
	"fmt"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
)

var bucketName = []byte("controlplane")

// boltEngine is the engine on bbolt, whose lock on the file keeps other processes out.
type boltEngine struct {
	db     *bolt.DB
	newest atomic.Int64 // The id of the newest commit that this process has made or read.
}

func (b *boltEngine) doubt() error { return nil }
func (b *boltEngine) close() error { return b.db.Close() }

func (b *boltEngine) get(key string) ([]byte, error) {
	var value []byte
	err := b.view(func(tx *bolt.Tx) error {
		value = bytes.Clone(tx.Bucket(bucketName).Get([]byte(key)))
		return nil
	})
	return value, err
}

func (b *boltEngine) format() (int, error) {
	encoded, err := b.get(formatKey)
	if err != nil {
		return 0, err
	}
	var format int
	err = decode(encoded, &format)
	return format, err
}

func (b *boltEngine) keys(prefix string) ([]string, error) {
	var keys []string
	err := b.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(bucketName).Cursor()
		key, _ := cursor.Seek([]byte(prefix))
		for key != nil && bytes.HasPrefix(key, []byte(prefix)) {
			keys = append(keys, string(key))
			key, _ = cursor.Next()
		}
		return nil
	})
	return keys, err
}

func (b *boltEngine) write(values map[string][]byte) error {
	var id int64
	newest := b.newest.Load()
	err := b.db.Update(func(tx *bolt.Tx) error {
		id = int64(tx.ID())
		if id <= newest {
			return b.lostCommitError()
		}
		return writeRecords(tx, values)
	})
	if err == nil {
		b.sawCommit(id)
	}
	return err
}

func writeRecords(tx *bolt.Tx, values map[string][]byte) error {
	bucket, err := tx.CreateBucketIfNotExists(bucketName)
	if err != nil {
		return err
	}
	sum, err := checksumBefore(tx, bucket)
	if err != nil {
		return err
	}

	for name, value := range values {
		key := []byte(name)
		sum.remove(key, bucket.Get(key))
		sum.add(key, value)

		if value == nil {
			err = bucket.Delete(key)
		} else {
			err = bucket.Put(key, value)
		}
		if err != nil {
			return fmt.Errorf("write %.100s: %w", name, err)
		}
	}
	return sum.save(tx)
}

func (b *boltEngine) each(visit func(key string, value []byte) error) error {
	return b.view(func(tx *bolt.Tx) error {
		return tx.Bucket(bucketName).ForEach(func(key, value []byte) error {
			return visit(string(key), value)
		})
	})
}

func (b *boltEngine) view(read func(*bolt.Tx) error) error {
	newest := b.newest.Load()
	return b.db.View(func(tx *bolt.Tx) error {
		id := int64(tx.ID())
		if id < newest {
			return b.lostCommitError()
		}
		b.sawCommit(id)
		return read(tx)
	})
}

// sawCommit raises newest to id.
func (b *boltEngine) sawCommit(id int64) {
	for {
		newest := b.newest.Load()
		if id <= newest || b.newest.CompareAndSwap(newest, id) {
			return
		}
	}
}

// lostCommitError is for a transaction that starts from an older commit than the newest.
// bbolt goes back to that commit without a word if the newest meta page is damaged, even while the file is open.
func (b *boltEngine) lostCommitError() error {
	return fmt.Errorf("the database %s is damaged: it has lost its last commit; restart the server, which says how to go on", b.db.Path())
}
