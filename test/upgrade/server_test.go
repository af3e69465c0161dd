// Package upgrade checks today's binary against what earlier releases served and
// promised. It needs no Envoy and no etcd. Each folder of testdata is one release.
package upgrade

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

// patience bounds each wait for a condition.
const patience = time.Minute

var binary string

func TestMain(m *testing.M) {
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "controlplane-upgrade-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)

	binary = filepath.Join(dir, "controlplane")
	build := exec.Command("go", "build", "-ldflags=-s", "-o", binary, "../../cmd/controlplane") // With no symbols it links sooner.
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build: %v\n%s", err, output)
		return 1
	}
	return m.Run()
}

// glob returns the absolute paths of the fixtures that match a pattern. There must be some.
func glob(t *testing.T, pattern string) []string {
	pattern, err := filepath.Abs(pattern)
	require.NoError(t, err)
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths, pattern)
	return paths
}

func forEachRelease(t *testing.T, test func(t *testing.T, dir string)) {
	for _, dir := range glob(t, "testdata/release*") {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, dir) })
	}
}

func readFile(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

// server is the real binary, in a folder that has the certificate which the fixtures' configs name.
type server struct {
	t        *testing.T
	dir      string
	api, xds string
}

func newServer(t *testing.T) *server {
	s := &server{t: t, dir: t.TempDir()}

	pair := certstest.NewCA(t).Issue(t, "www.test", "api.test", "*.shop.test")
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "site.crt"), []byte(pair.CertPEM), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "site.key"), []byte(pair.KeyPEM), 0o600))

	// Both ports are held until both are chosen, so they differ.
	for _, address := range []*string{&s.api, &s.xds} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		*address = listener.Addr().String()
	}
	return s
}

func (s *server) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), binary, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"CONTROLPLANE_SERVER=http://" + s.api}
	return cmd
}

func (s *server) run(args ...string) string {
	output, err := s.command(args...).CombinedOutput()
	require.NoError(s.t, err, "%s", output)
	return string(output)
}

// start serves until the test ends.
func (s *server) start(flags ...string) {
	cmd := s.command("serve", "--http", s.api, "--xds", s.xds, "--certs", ".", "--log-level", "warn")
	cmd.Args = append(cmd.Args, flags...)
	cmd.Stderr = s.t.Output()
	require.NoError(s.t, cmd.Start())
	s.t.Cleanup(func() { _ = cmd.Wait() })

	require.EventuallyWithT(s.t, func(c *assert.CollectT) { s.get(c, "/readyz") }, patience, 10*time.Millisecond)
}

func (s *server) get(t require.TestingT, path string) []byte {
	response, err := http.Get("http://" + s.api + path)
	require.NoError(t, err)
	defer response.Body.Close()

	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", path, body)
	return body
}
