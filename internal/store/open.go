package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// FileName is the database's name within the data folder.
const FileName = "controlplane.db"

const lockWait = 2 * time.Second

// Open opens the database in dir, and creates both if need be. It does not
// change a file that is locked, damaged or of a newer format.
func Open(dir string) (*Store, error) {
	path := filepath.Join(dir, FileName)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		err := createFile(dir, map[string][]byte{})
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("create the database in %s: %w", dir, err)
		}
	}

	if err := checkFile(path); err != nil {
		return nil, explainOpenError(path, err)
	}

	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait})
	if err != nil {
		return nil, explainOpenError(path, err)
	}

	file := &boltEngine{db: db}
	format, err := file.format()
	if err != nil {
		return nil, errors.Join(explainOpenError(path, err), db.Close())
	}
	return newStore(file, format), nil
}

// createFile builds a database in a temporary folder and then links it into dir, so that a
// crash leaves a whole file or none. It fails with [fs.ErrExist] if dir has a database.
func createFile(dir string, values map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	tempDir, err := os.MkdirTemp(dir, "new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)

	tempPath := filepath.Join(tempDir, FileName)
	if err := writeNewFile(tempPath, values); err != nil {
		return err
	}
	if err := os.Link(tempPath, filepath.Join(dir, FileName)); err != nil {
		return err
	}
	return syncDir(dir)
}

func writeNewFile(path string, values map[string][]byte) error {
	header := Batch{formatKey: Format}
	if err := header.encodeInto(values); err != nil {
		return err
	}

	db, err := bolt.Open(path, 0o600, nil)
	if err != nil {
		return err
	}
	engine := &boltEngine{db: db}
	err = engine.write(values)
	return errors.Join(err, db.Close())
}

func syncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	err = folder.Sync()
	return errors.Join(err, folder.Close())
}

// newerFormatError is the format of data that a later release wrote.
type newerFormatError int

func (f newerFormatError) Error() string {
	return fmt.Sprintf("has the newer format %d, and this controlplane reads up to %d; "+
		"use the newer controlplane that wrote it", int(f), Format)
}

func explainOpenError(path string, err error) error {
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("the database %s is locked by another process; stop that server, or give this one another --data", path)
	case errors.As(err, new(newerFormatError)):
		return fmt.Errorf("the database %s %w", path, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("open the database: %w; run as the user who owns it", err)
	case errors.Is(err, errMetaPage):
		return fmt.Errorf(`the database %s is damaged (%w); it was left untouched. To go on without that commit, and with no version `+
			`used twice, run "controlplane restore %[1]s --data NEW_DIR" and serve NEW_DIR. If the commit was a release, that undoes it`, path, err)
	}
	return fmt.Errorf(`the database %s is damaged (%w); it was left untouched: move it away and use "controlplane restore"`, path, err)
}
