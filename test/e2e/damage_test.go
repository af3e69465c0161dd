package e2e

import (
	byteorder "encoding/binary"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPromiseAVersionNeverNamesTwoContents_ADamagedMetaPage(t *testing.T) {
	s := newSite(t)
	s.serve(book, "--data damaged")
	answered := s.ok(switchTo("green", noWait))
	s.server.kill()

	// Of bbolt's two meta pages, the newest has the higher transaction id.
	const transactionOffset = 64
	content := []byte(s.read("damaged/controlplane.db"))
	newest := transactionOffset
	if other := newest + os.Getpagesize(); byteorder.NativeEndian.Uint64(content[other:]) > byteorder.NativeEndian.Uint64(content[newest:]) {
		newest = other
	}
	content[newest] ^= 1
	s.write("damaged/controlplane.db", string(content))

	refused := s.start("serve --http $api --xds $xds --data damaged")
	refused.awaitOutput(t, "controlplane restore damaged/controlplane.db --data NEW_DIR")
	assert.NotZero(t, refused.wait(t))
	assert.Equal(t, string(content), s.read("damaged/controlplane.db"))

	s.run(0, "restore damaged/controlplane.db --data repaired")
	s.serve(book, "--data repaired")
	s.fleet("a")
	assert.Greater(t, s.ok(switchTo("green")).Generation, answered.Generation+1)
	assert.Equal(t, "green", s.live())
}
