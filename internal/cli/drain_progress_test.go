package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
)

func TestADrainLogsWhatHoldsItOnceTheFiguresHaveCome(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	require.NoError(t, err)
	defer log.Close()
	stderr := os.Stderr
	os.Stderr = log
	defer func() { os.Stderr = stderr }()

	var waiting progress
	waiting.drain(api.Drain{Service: "chat", Reason: "no fresh figures", Holders: []api.Holder{{}}})
	waiting.drain(api.Drain{Service: "chat", Reason: "open: 2", Holders: []api.Holder{{Open: new(int64(2))}}})
	waiting.drain(api.Drain{Service: "chat", Reason: "open: 1", Holders: []api.Holder{{Open: new(int64(1))}}})

	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	assert.Contains(t, string(logged), "open: 2")
	assert.Equal(t, 2, strings.Count(string(logged), "\n"), "a count that changes is no news")
}
