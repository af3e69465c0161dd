package store

import (
	"crypto/sha256"
	"encoding/binary"

	bolt "go.etcd.io/bbolt"
)

// The checksum has a small bucket of its own. bbolt keeps that bucket in a page that every commit writes anyway.
var (
	checksumBucket = []byte("checksum")
	checksumKey    = []byte("records")
)

// checksum covers all the records of a file. Each value has a checksum of its own, but
// that cannot show that a key has changed, or that a record is missing.
type checksum struct {
	// Transaction is the commit that the sum is for. An earlier release
	// commits without updating the sum, which then says nothing about the file.
	Transaction uint64
	// Sum adds up a hash of each record, so a commit needs to read only the records that it changes.
	Sum uint64
}

func (c *checksum) add(key, value []byte)    { c.Sum += recordHash(key, value) }
func (c *checksum) remove(key, value []byte) { c.Sum -= recordHash(key, value) }

// recordHash is 0 for a nil value. It reads only gzip's trailer, which has the checksum and the length of the content.
func recordHash(key, value []byte) uint64 {
	const trailerSize = 8
	if value == nil {
		return 0
	}
	hash := sha256.New()
	hash.Write(key)
	hash.Write(value[max(0, len(value)-trailerSize):])
	return binary.BigEndian.Uint64(hash.Sum(nil))
}

// decodeChecksum returns the zero checksum, which is for no commit, if the data is not a checksum.
func decodeChecksum(data []byte) checksum {
	var c checksum
	if _, err := binary.Decode(data, binary.BigEndian, &c); err != nil {
		return checksum{}
	}
	return c
}

// checksumBefore returns the checksum of the records that a write transaction starts from.
func checksumBefore(tx *bolt.Tx, records *bolt.Bucket) (checksum, error) {
	if bucket := tx.Bucket(checksumBucket); bucket != nil {
		stored := decodeChecksum(bucket.Get(checksumKey))
		if stored.Transaction+1 == uint64(tx.ID()) {
			return stored, nil
		}
	}

	var c checksum
	err := records.ForEach(func(key, value []byte) error {
		c.add(key, value)
		return nil
	})
	return c, err
}

// save makes the checksum part of a commit.
func (c *checksum) save(tx *bolt.Tx) error {
	c.Transaction = uint64(tx.ID())
	data, err := binary.Append(nil, binary.BigEndian, c)
	if err != nil {
		return err
	}

	bucket, err := tx.CreateBucketIfNotExists(checksumBucket)
	if err != nil {
		return err
	}
	return bucket.Put(checksumKey, data)
}
