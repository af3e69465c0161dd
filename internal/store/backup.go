package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// A backup is gzipped JSON lines: a header, then a record for each key. The format is
// the same for bbolt and etcd, and gzip's trailer shows whether the file is complete.
type (
	backupHeader struct {
		Format int `json:"controlplane_backup"`
	}
	backupRecord struct {
		Key   string          `json:"key"`
		Value json.RawMessage `json:"value"`
	}
)

// LocalPrefix starts the keys that a backup omits.
const LocalPrefix = "local/"

// Backup returns the store as of one moment. It returns bytes rather than
// writing them, since a slow reader would hold a transaction and stall commits.
func (s *Store) Backup() ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	lines := json.NewEncoder(zipped)
	_ = lines.Encode(backupHeader{Format: Format}) // A buffer does not fail.

	err := s.engine.each(func(key string, value []byte) error {
		if strings.HasPrefix(key, LocalPrefix) || key == formatKey {
			return nil
		}
		record := backupRecord{Key: key}
		if err := decode(value, &record.Value); err != nil {
			return fmt.Errorf("read %s: %w", key, err)
		}
		return lines.Encode(record)
	})

	err = errors.Join(err, zipped.Close())
	return out.Bytes(), err
}

// ErrOccupied means that a restore would have replaced a database.
var ErrOccupied = errors.New("already holds a database")

// Contents is all that a new database will hold.
type Contents struct{ values map[string][]byte }

var errNotABackup = errors.New(`the file is not one that "controlplane backup" wrote`)

// ReadBackup returns the contents of a complete backup, with the extra values written over them.
// It also takes a database file. That is the way on from a file with one damaged meta page, which [Open] refuses.
func ReadBackup(backup io.Reader, extra Batch) (Contents, error) {
	content, err := io.ReadAll(backup)
	if err != nil {
		return Contents{}, err
	}

	var values map[string][]byte
	if unzipped, gzipErr := gzip.NewReader(bytes.NewReader(content)); gzipErr == nil {
		values, err = readLines(json.NewDecoder(unzipped))
	} else {
		values, err = readDatabase(content)
	}
	if err != nil {
		return Contents{}, err
	}

	if err := extra.encodeInto(values); err != nil {
		return Contents{}, err
	}
	return Contents{values: values}, nil
}

func readLines(lines *json.Decoder) (map[string][]byte, error) {
	var header backupHeader
	if err := lines.Decode(&header); err != nil || header.Format == 0 {
		return nil, errNotABackup
	}
	if header.Format > Format {
		return nil, fmt.Errorf("the backup %w", newerFormatError(header.Format))
	}
	return readRecords(lines)
}

func readRecords(lines *json.Decoder) (map[string][]byte, error) {
	values := map[string][]byte{}
	for {
		var record backupRecord
		err := lines.Decode(&record)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			return nil, fmt.Errorf("the backup is damaged or cut short: %w", err)
		}

		values[record.Key], err = encode(record.Value)
		if err != nil {
			return nil, err
		}
	}
}

// Restore creates a database in dir, whole or not at all.
func Restore(dir string, contents Contents) error {
	err := createFile(dir, contents.values)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s %w; restore into an empty folder", dir, ErrOccupied)
	}
	return err
}
