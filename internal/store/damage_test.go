package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
)

// churn makes a commit that adds, replaces and deletes records. A few of them are larger than a page.
func churn(t *testing.T, s *Store, random *rand.Rand, keys int) {
	batch := Batch{}
	deleting := random.IntN(3) == 0
	first := random.IntN(keys)
	for i := range 1 + random.IntN(MaxBatch) {
		key := fmt.Sprintf("release/%020d", (first+i)%keys)
		switch {
		case deleting:
			batch[key] = nil
		case random.IntN(100) == 0:
			batch[key] = random.Perm(3000)
		default:
			batch[key] = random.Uint64()
		}
	}

	revision, err := s.Revision()
	require.NoError(t, err)
	_, err = s.Commit(revision, batch)
	require.NoError(t, err)
}

// records returns the text of every record, each found by its key.
func records(t *testing.T, s *Store) map[string]string {
	keys, err := s.Keys("")
	require.NoError(t, err)

	all := map[string]string{}
	for _, key := range keys {
		var value any
		require.NoError(t, s.Get(key, &value))
		all[key] = fmt.Sprint(value)
	}
	return all
}

func readFile(t *testing.T, dir string) []byte {
	content, err := os.ReadFile(filepath.Join(dir, FileName))
	require.NoError(t, err)
	return content
}

func flipped(content []byte, offset, bit int) []byte {
	content = bytes.Clone(content)
	content[offset] ^= 1 << bit
	return content
}

// newestMetaPage returns where the meta page of the last commit starts.
func newestMetaPage(content []byte) int {
	const transactionOffset = 64
	second := os.Getpagesize()
	if binary.NativeEndian.Uint64(content[second+transactionOffset:]) > binary.NativeEndian.Uint64(content[transactionOffset:]) {
		return second
	}
	return 0
}

// twoReleases returns a file whose last commit changed the head from v1 to v2.
func twoReleases(t *testing.T) []byte {
	dir := t.TempDir()
	s := open(t, dir)
	require.NoError(t, s.Put(Batch{"config": "book", "head": "v1"}))
	require.NoError(t, s.Put(Batch{"head": "v2"}))
	require.NoError(t, s.Close())
	return readFile(t, dir)
}

func TestAFlippedBitAnywhereIsRefusedOrChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dir := t.TempDir()
	s := open(t, dir)
	for range 12 {
		churn(t, s, random, 150)
	}
	want := records(t, s)
	require.NoError(t, s.Close())
	whole := readFile(t, dir)

	// The start of a page has its structure, so it gets more than its share of flips.
	used := len(bytes.TrimRight(whole, "\x00"))
	var offsets []int
	for page := 0; page < used; page += os.Getpagesize() {
		for range 8 {
			offsets = append(offsets, page+random.IntN(16), page+16+random.IntN(64))
		}
	}
	for range 300 {
		offsets = append(offsets, random.IntN(used))
	}

	refusals := 0
	for _, offset := range offsets {
		bit := random.IntN(8)
		where := fmt.Sprintf("bit %d of byte %d", bit, offset)
		damaged := flipped(whole, offset, bit)
		require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), damaged, 0o600))

		s, err := Open(dir)
		if err != nil {
			refusals++
			require.ErrorContains(t, err, "is damaged", where)
			require.True(t, bytes.Equal(damaged, readFile(t, dir)), "%s: the file was changed", where)
			continue
		}
		require.Equal(t, want, records(t, s), where)
		require.NoError(t, s.Close())
	}
	t.Logf("%d of %d flips were refused", refusals, len(offsets))
	assert.Positive(t, refusals)
	assert.Less(t, refusals, len(offsets), "a flip in unused space does no harm")
}

func TestAFlippedBitInAKeyIsRefused(t *testing.T) {
	damaged := bytes.ReplaceAll(twoReleases(t), []byte("config"), []byte("confif"))
	assert.ErrorContains(t, refused(t, t.TempDir(), damaged), "is damaged")
}

func TestADamagedMetaPageIsRefusedAndTheCommitBeforeItCanBeRestored(t *testing.T) {
	whole := twoReleases(t)
	for offset := 16; offset < 80; offset += 3 {
		damaged := flipped(whole, newestMetaPage(whole)+offset, offset%8)
		dir := t.TempDir()
		assert.ErrorContains(t, refused(t, dir, damaged), "controlplane restore "+filepath.Join(dir, FileName))

		contents, err := ReadBackup(bytes.NewReader(damaged), Batch{"floor": 9})
		require.NoError(t, err)
		restored := t.TempDir()
		require.NoError(t, Restore(restored, contents))
		assert.Equal(t, map[string]string{"config": "book", "head": "v1", "floor": "9", "format": fmt.Sprint(Format)}, records(t, open(t, restored)))
	}
}

func TestADatabaseWithDamagedRecordsCannotBeRestored(t *testing.T) {
	damaged := bytes.ReplaceAll(twoReleases(t), []byte("config"), []byte("confif"))
	_, err := ReadBackup(bytes.NewReader(damaged), nil)
	assert.ErrorContains(t, err, "is damaged")
}

func TestAMetaPageThatIsDamagedWhileTheStoreIsOpenStopsItsUse(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	require.NoError(t, s.Put(Batch{"head": "v1"}))
	require.NoError(t, s.Put(Batch{"head": "v2"}))

	content := readFile(t, dir)
	offset := newestMetaPage(content) + 40
	file, err := os.OpenFile(filepath.Join(dir, FileName), os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteAt([]byte{content[offset] ^ 1}, int64(offset))
	require.NoError(t, err)
	require.NoError(t, file.Close())

	assert.ErrorContains(t, s.Get("head", new(string)), "is damaged")
	assert.ErrorContains(t, s.Put(Batch{"roster": "a"}), "is damaged", "this write would hide the loss of v2")
}

func TestAFileThatAnEarlierReleaseWroteToOpensWholeAndIsProtectedAgain(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	require.NoError(t, os.WriteFile(path, twoReleases(t), 0o600))

	// An earlier release writes its records, and leaves the checksum as it was.
	value, err := encode("v3")
	require.NoError(t, err)
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket(bucketName).Put([]byte("head"), value) }))
	require.NoError(t, db.Close())

	s := open(t, dir)
	assert.Equal(t, "v3", records(t, s)["head"])
	require.NoError(t, s.Put(Batch{"roster": "a"}))
	require.NoError(t, s.Close())
	require.NoError(t, open(t, dir).Close())

	damaged := bytes.ReplaceAll(readFile(t, dir), []byte("config"), []byte("confif"))
	assert.ErrorContains(t, refused(t, dir, damaged), "is damaged")
}

func TestAWholeFileIsNeverTakenForDamaged(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	dir := t.TempDir()
	for range 60 {
		s := open(t, dir)
		churn(t, s, random, 600)

		// Long keys make the tree several levels deep.
		batch := Batch{}
		for range 30 {
			key := fmt.Sprint(random.IntN(100), strings.Repeat("k", 900))
			batch[key] = []any{nil, 1}[random.IntN(2)]
		}
		require.NoError(t, s.Put(batch))
		require.NoError(t, s.Close())
	}
	open(t, dir)
}

func BenchmarkCommit(b *testing.B) {
	s, err := Open(b.TempDir())
	require.NoError(b, err)
	defer s.Close()

	var revision Revision
	for b.Loop() {
		revision, err = s.Commit(revision, Batch{"head": revision, fmt.Sprint("release/", revision): revision})
		require.NoError(b, err)
	}
}
