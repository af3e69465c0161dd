package store

import (
	"bytes"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

var bucketName = []byte("controlplane")

// boltEngine is the engine on bbolt, whose lock on the file keeps other processes out.
type boltEngine struct{ db *bolt.DB }

func (b boltEngine) doubt() error { return nil }
func (b boltEngine) close() error { return b.db.Close() }

func (b boltEngine) get(key string) ([]byte, error) {
	var value []byte
	err := b.db.View(func(tx *bolt.Tx) error {
		value = bytes.Clone(tx.Bucket(bucketName).Get([]byte(key)))
		return nil
	})
	return value, err
}

func (b boltEngine) keys(prefix string) ([]string, error) {
	var keys []string
	err := b.db.View(func(tx *bolt.Tx) error {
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

func (b boltEngine) write(values map[string][]byte) error {
	return b.db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(bucketName)
		if err != nil {
			return err
		}

		var deleteErr error
		for key, value := range values {
			if value == nil {
				deleteErr = errors.Join(deleteErr, bucket.Delete([]byte(key)))
				continue
			}
			if err := bucket.Put([]byte(key), value); err != nil {
				return fmt.Errorf("write %.100s: %w", key, err)
			}
		}
		return deleteErr
	})
}

func (b boltEngine) each(visit func(key string, value []byte) error) error {
	return b.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket(bucketName).ForEach(func(key, value []byte) error {
			return visit(string(key), value)
		})
	})
}
