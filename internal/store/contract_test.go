package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// place is where a store can be: a folder, or a prefix in a real etcd.
type place struct {
	open    func() *Store
	restore func(Contents) error
	// These read and set the stored format, while no store is open.
	format    func() int
	setFormat func(int)
}

// engines has, for each engine, what makes empty places. etcd_test.go adds etcd, unless the build tag noetcd is set.
var engines = map[string]func(*testing.T) func() place{"bbolt": boltPlaces}

func boltPlaces(t *testing.T) func() place {
	return func() place {
		dir := t.TempDir()
		return place{
			open:    func() *Store { return open(t, dir) },
			restore: func(contents Contents) error { return Restore(dir, contents) },
			format: func() int {
				s := open(t, dir)
				defer s.Close()
				return read[int](t, s, formatKey)
			},
			setFormat: func(format int) {
				s := open(t, dir)
				defer s.Close()
				require.NoError(t, s.Put(Batch{formatKey: format}))
			},
		}
	}
}

func onEachEngine(t *testing.T, test func(t *testing.T, fresh func() place)) {
	t.Parallel()
	for name, places := range engines {
		t.Run(name, func(t *testing.T) { test(t, places(t)) })
	}
}

// noise does not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func read[V any](t require.TestingT, s *Store, key string) (value V) {
	require.NoError(t, s.Get(key, &value))
	return value
}

func TestPromiseASlowWriterNeverOverwritesANewerOne(t *testing.T) {
	onEachEngine(t, func(t *testing.T, fresh func() place) {
		s := fresh().open()
		guard, err := s.Revision()
		require.NoError(t, err)
		_, err = s.Commit(guard, Batch{"head": "fast"})
		require.NoError(t, err)
		_, err = s.Commit(guard, Batch{"head": "slow", "other": 1})
		require.ErrorIs(t, err, ErrStale)
		assert.Equal(t, "fast", read[string](t, s, "head"))
		assert.ErrorIs(t, s.Get("other", new(int)), ErrNotFound)
	})
}

func TestAStoreIsAMapThatOutlivesItsProcess(t *testing.T) {
	onEachEngine(t, func(t *testing.T, fresh func() place) {
		at := fresh()
		s := at.open()
		model := map[string][]byte{}
		var commits Revision
		names := []string{"a", "a/1", "a/2", "a 3", "b/1"}
		sizes := rapid.SampledFrom([]int{0, 0, 1, 2, 3, 4, maxCachedSize + 1}) // 0 deletes the key.

		rapid.Check(t, func(t *rapid.T) {
			batch := Batch{}
			for key, size := range rapid.MapOf(rapid.SampledFrom(names), sizes).Draw(t, "sizes") {
				if size == 0 {
					batch[key] = nil
					delete(model, key)
					continue
				}
				batch[key] = noise(size)
				model[key] = noise(size)
			}
			var err error
			if rapid.Bool().Draw(t, "guarded") {
				commits, err = s.Commit(commits, batch)
			} else {
				err = s.Put(batch)
			}
			require.NoError(t, err)

			if rapid.IntRange(0, 3).Draw(t, "restart") == 0 {
				require.NoError(t, s.Close())
				s = at.open()
			}
			keys, err := s.Keys("a/")
			require.NoError(t, err)
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool { return !strings.HasPrefix(key, "a/") })
			require.True(t, slices.Equal(keys, want), "got the keys %q, want %q", keys, want)
			for _, key := range names {
				if model[key] == nil {
					require.ErrorIs(t, s.Get(key, new([]byte)), ErrNotFound)
				} else {
					require.Equal(t, model[key], read[[]byte](t, s, key))
				}
			}
		})
	})
}

func TestABatchMayBeLargerThanARequestToEtcd(t *testing.T) {
	onEachEngine(t, func(t *testing.T, fresh func() place) {
		at := fresh()
		batch := Batch{"huge": noise(2 << 20)}
		for i := len(batch); i < MaxBatch; i++ {
			batch[fmt.Sprint(i)] = noise(10_000 + i)
		}
		s := at.open()
		_, err := s.Commit(0, batch)
		require.NoError(t, err)
		backup, err := s.Backup()
		require.NoError(t, err)
		contents, err := ReadBackup(bytes.NewReader(backup), nil)
		require.NoError(t, err)
		other := fresh()
		require.NoError(t, other.restore(contents))
		require.NoError(t, s.Close())
		for _, s := range []*Store{at.open(), other.open()} {
			for key, want := range batch {
				require.True(t, bytes.Equal(want.([]byte), read[[]byte](t, s, key)), key)
			}
		}
		batch["one more"] = 1
		assert.ErrorContains(t, s.Put(batch), "passes the limit")
	})
}

func TestABackupRestoresWholeOrNotAtAll(t *testing.T) {
	onEachEngine(t, func(t *testing.T, fresh func() place) {
		s := fresh().open()
		require.NoError(t, s.Put(manyKeys()))
		require.NoError(t, s.Put(Batch{LocalPrefix + "key": "secret"}))
		backup, err := s.Backup()
		require.NoError(t, err)
		rapid.Check(t, func(t *rapid.T) {
			_, err := ReadBackup(bytes.NewReader(backup[:rapid.IntRange(0, len(backup)-1).Draw(t, "length")]), nil)
			require.Error(t, err)
		})

		contents, err := ReadBackup(bytes.NewReader(backup), Batch{"extra": 7})
		require.NoError(t, err)
		at := fresh()
		require.NoError(t, at.restore(contents))
		require.ErrorIs(t, at.restore(contents), ErrOccupied)
		restored := at.open()
		for key, want := range manyKeys() {
			assert.Equal(t, want, read[string](t, restored, key))
		}
		assert.Equal(t, 7, read[int](t, restored, "extra"))
		assert.ErrorIs(t, restored.Get(LocalPrefix+"key", new(string)), ErrNotFound)
	})
}

func TestAnOlderStoreKeepsItsFormatUntilTheFirstWrite(t *testing.T) {
	writes := map[string]func(*Store) error{
		"put": func(s *Store) error { return s.Put(manyKeys()) },
		"commit": func(s *Store) error {
			_, err := s.Commit(0, manyKeys())
			return err
		},
	}
	onEachEngine(t, func(t *testing.T, fresh func() place) {
		for name, write := range writes {
			at := fresh()
			at.setFormat(1)

			s := at.open()
			_, err := s.Commit(7, manyKeys())
			require.ErrorIs(t, err, ErrStale)
			require.NoError(t, s.Close())
			assert.Equal(t, 1, at.format(), name)

			s = at.open()
			require.NoError(t, write(s))
			require.NoError(t, s.Close())
			assert.Equal(t, Format, at.format(), name)
			assert.Equal(t, "value7", read[string](t, at.open(), "key7"), name)
		}
	})
}

func TestABackupHasTheFormatOfTheBuildThatWroteIt(t *testing.T) {
	backup, err := new(Memory).Open().Backup()
	require.NoError(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(backup))
	require.NoError(t, err)
	var header backupHeader
	require.NoError(t, json.NewDecoder(unzipped).Decode(&header))
	assert.Equal(t, Format, header.Format)
}
