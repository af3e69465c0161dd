package control_test

import (
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

var update = flag.Bool("update", false, "write the golden file anew")

// varying matches what differs from run to run: ids, times, secrets, and digests over those.
var varying = regexp.MustCompile(`[0-9a-f-]{36,64}|\b[0-9a-f]{16}\b|\b[A-Z2-7]{26}\b|2000-01-01T[0-9:.]+Z`)

// The golden file is the layout of the store. A key or a field may be added; any other change needs a new format.
func TestStoredValuesMatchTheGoldenFile(t *testing.T) {
	sim.Run(t, registered, one, func(t *testing.T, s *sim.Site) {
		require.NoError(t, register(s, sim.Green, "acked"))
		_, err := s.Switch("book", "green", waiting(func(o *api.Options) {
			o.IdempotencyKey, o.Reason, o.Wait = "key", "build 7", release.Drained
		}))
		require.NoError(t, err)

		s.Proxy("a").RejectChanged(snapshot.RDS)
		s.Proxy("a").Freeze(true) // Or the NACK could come before the stage sent is judged.
		time.AfterFunc(time.Millisecond, func() { s.Proxy("a").Freeze(false) })
		_, err = s.Apply(registered+"    retries: 1\n", sim.Wait)
		s.Problem(api.Rejected, err)

		s.Proxy("a").Freeze(true)
		_, err = s.Rollouts.Start(t.Context(), sim.Admin, api.StartRollout{Backend: "blue"})
		require.NoError(t, err)
		_, err = s.Freezer.Freeze(sim.Admin, api.Reason{Reason: "the sale"})
		require.NoError(t, err)
		time.Sleep(15 * time.Second)
		s.Stop()

		got := dumpStore(s)
		if *update {
			require.NoError(t, os.WriteFile("testdata/stored.golden.yaml", []byte(got), 0o644))
		}
		want, err := os.ReadFile("testdata/stored.golden.yaml")
		require.NoError(t, err)
		assert.Equal(t, string(want), got, "if this is meant, run the test with -update")
	})
}

func dumpStore(s *sim.Site) string {
	db := s.Store.Open()
	keys, err := db.Keys("")
	require.NoError(s.T, err)

	var dump strings.Builder
	for _, key := range keys {
		var value any = new(json.RawMessage)
		require.NoError(s.T, db.Get(key, value))
		switch fields := (map[string]any{}); {
		case strings.HasPrefix(key, "rows/"): // The packed cells hold times.
			require.NoError(s.T, db.Get(key, &fields))
			value = fields["texts"]
		case strings.HasPrefix(key, "series/"): // The number of points depends on when the rollout began.
			require.NoError(s.T, db.Get(key, &fields))
			fields["points"] = fields["points"].([]any)[:1]
			value = fields
		}
		text, err := spec.YAML(map[string]any{key: value})
		require.NoError(s.T, err)
		dump.Write(text)
	}
	return strings.ReplaceAll(varying.ReplaceAllString(dump.String(), "X"), `"X"`, "X")
}
