package upgrade

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnInstallationKeepsItsListenersUntilEdition2DrainsThemOnce(t *testing.T) {
	for _, stem := range []string{"plain", "tls", "groups"} {
		t.Run(stem, func(t *testing.T) {
			stem := strings.TrimSuffix(glob(t, "testdata/release1/listeners/"+stem+".yaml")[0], ".yaml")
			var released map[string][]byte
			require.NoError(t, json.Unmarshal(readFile(t, stem+".json"), &released))
			config := string(readFile(t, stem+".yaml"))

			s := newServer(t)
			s.run("restore", stem+".backup")
			s.start()
			assert.NotContains(t, s.withFile(config, "diff"), "drained")
			s.withFile(config, "apply", "--no-wait")
			assertSameListeners(t, released, s.listeners())

			config += "edition: 2\n"
			diff := s.withFile(config, "diff")
			assertSameListeners(t, released, s.listeners())

			s.withFile(config, "apply", "--no-wait")
			edge := s.listeners()
			for key := range released {
				if strings.HasPrefix(key, "grpc/") {
					assert.Equal(t, released[key], edge[key], key)
					continue
				}
				assert.NotEqual(t, released[key], edge[key], key)
				assert.Contains(t, diff, "listener "+filepath.Base(key)+": all its connections will be drained")
			}

			config = strings.Replace(config, "\n    initial: ", "\n    min_capacity: 73\n    initial: ", 1)
			diff = s.withFile(config, "diff")
			assert.Contains(t, diff, "min_capacity")
			assert.NotContains(t, diff, "drained")
			s.withFile(config, "apply", "--no-wait")
			assertSameListeners(t, edge, s.listeners())
		})
	}
}

// withFile runs a command on a config, and returns its output.
func (s *server) withFile(config string, args ...string) string {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, "next.yaml"), []byte(config), 0o600))
	return s.run(append(args, "-f", "next.yaml")...)
}
