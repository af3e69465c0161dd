package standby

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/snapshot"
)

func TestACopyOfFormat1Loads(t *testing.T) {
	view, err := loadCopy("testdata/format1", "default")
	require.NoError(t, err)
	routes, _ := view.Types[snapshot.RDS].Find("book_routes")
	assert.Equal(t, []string{"green_backend"}, routes.Uses)
	assert.Len(t, view.Versions(), 4)
}

func TestOnlyAWholeCopyOfThisGroupLoads(t *testing.T) {
	whole, err := os.ReadFile("testdata/format1/" + fileName)
	require.NoError(t, err)
	for _, c := range []struct{ from, to, want string }{
		{"green_backend", "blue_backend", "is damaged"},
		{"}}}}", "", "is damaged"},
		{`"format":1`, `"format":2`, "newer format"},
		{`"group":"default"`, `"group":"edge"`, `the group "edge"`},
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, fileName), bytes.Replace(whole, []byte(c.from), []byte(c.to), 1), 0o600))
		_, err := loadCopy(dir, "default")
		assert.ErrorContains(t, err, c.want)
	}
}
