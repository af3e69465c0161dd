package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	bolt "go.etcd.io/bbolt"
)

// errMetaPage means that the file's records are whole, but may lack the last commit. Nothing in the file says whether
// a crash tore that commit before it was answered, or the disk damaged it afterwards. So the user must decide.
var errMetaPage = errors.New("one of its two meta pages is not valid, so its last commit may be lost")

// checkFile checks every page and value of a database, without write access.
func checkFile(path string) error {
	// This takes bbolt's lock on the file, and reads only the meta pages.
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: lockWait})
	if err != nil {
		return err
	}
	defer db.Close()

	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	meta, bothWhole, err := readMetaPages(file)
	if err != nil {
		return err
	}
	if err := readCommit(file, meta, func(_, _ []byte) {}); err != nil {
		return err
	}
	if !bothWhole {
		return errMetaPage
	}
	return nil
}

// readDatabase returns the records of the newest commit whose meta page is whole.
func readDatabase(content []byte) (map[string][]byte, error) {
	file := bytes.NewReader(content)
	meta, _, err := readMetaPages(file)
	if err != nil {
		return nil, errNotABackup
	}

	values := map[string][]byte{}
	err = readCommit(file, meta, func(key, value []byte) { values[string(key)] = value })
	if errors.As(err, new(newerFormatError)) {
		return nil, fmt.Errorf("the database %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("the database is damaged (%w); restore a backup instead", err)
	}
	delete(values, formatKey)
	return values, nil
}

// readCommit visits the records of one commit. They can be trusted only if it returns nil.
func readCommit(file io.ReaderAt, meta metaPage, visit func(key, value []byte)) error {
	pages, err := newPageReader(file, meta)
	if err != nil {
		return err
	}
	if err := pages.checkFreelist(); err != nil {
		return err
	}
	buckets, err := pages.buckets()
	if err != nil {
		return err
	}

	sum, err := readBucket(pages, buckets[string(bucketName)], visit)
	if err != nil {
		return err
	}
	stored, err := readChecksum(pages, buckets[string(checksumBucket)])
	if err != nil {
		return err
	}
	if stored.Transaction == meta.Transaction && stored.Sum != sum.Sum {
		return errors.New("a key has changed, or a record is missing")
	}
	return nil
}

// readBucket checks the format and each value of the records, and returns their checksum.
func readBucket(pages *pageReader, first page, visit func(key, value []byte)) (checksum, error) {
	var sum checksum
	if first == nil {
		return sum, errors.New("it holds no controlplane data")
	}

	var encodedFormat []byte
	var valueErr error
	err := pages.each(first, func(e element) error {
		if string(e.key) == formatKey {
			encodedFormat = e.value
		}
		if valueErr == nil {
			valueErr = checkValue(e)
		}
		sum.add(e.key, e.value)
		visit(e.key, e.value)
		return nil
	})
	if err != nil {
		return sum, err
	}

	// The format comes first, because a newer format may encode its values in another way.
	var format int
	if err := decode(encodedFormat, &format); err != nil {
		return sum, fmt.Errorf("its format: %w", err)
	}
	if format > Format {
		return sum, newerFormatError(format)
	}
	return sum, valueErr
}

func checkValue(e element) error {
	if e.isBucket {
		return fmt.Errorf("%.60q is marked as a bucket", e.key)
	}
	if err := decode(e.value, new(json.RawMessage)); err != nil {
		return fmt.Errorf("%.60q: %w", e.key, err)
	}
	return nil
}

// readChecksum returns the zero checksum for a file that has none.
func readChecksum(pages *pageReader, first page) (checksum, error) {
	var stored checksum
	if first == nil {
		return stored, nil
	}

	err := pages.each(first, func(e element) error {
		if e.isBucket {
			return errors.New("its checksum is marked as a bucket")
		}
		if bytes.Equal(e.key, checksumKey) {
			stored = decodeChecksum(e.value)
		}
		return nil
	})
	return stored, err
}
