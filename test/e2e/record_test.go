//go:build record

package e2e

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
	"example.com/controlplane/internal/rollout"
)

var (
	into           = flag.String("into", "", "the folder of a new format, under testdata")
	recordedBinary = flag.String("binary", "", "the absolute path of a server to record in place of today's")
)

// record writes a fixture. It never replaces a file.
func record(t *testing.T, name, content string) {
	require.NotEmpty(t, *into, "name the folder with -into")
	path := filepath.Join(*into, name)
	require.NoFileExists(t, path)

	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

func recordJSON(t *testing.T, name string, value any) {
	text, err := json.MarshalIndent(value, "", " ")
	require.NoError(t, err)
	record(t, name, string(text)+"\n")
}

func recordDatabase(t *testing.T, name, database string) {
	var zipped strings.Builder
	w := gzip.NewWriter(&zipped)
	_, err := io.WriteString(w, database)
	require.NoError(t, errors.Join(err, w.Close()))
	record(t, name, zipped.String())
}

// newRecordingCluster returns an etcd, and a site for one server.
func newRecordingCluster(t *testing.T) *cluster {
	binary = cmp.Or(*recordedBinary, binary)
	c := newCluster(t, 1)
	c.api = "api"
	return c
}

// useStoredAddresses keeps the addresses that are stored outside the range of [freeAddress],
// so that no later test gets a call that is meant for them. The recorders run at once, so each has its own first port.
func (s *site) useStoredAddresses(firstPort int) {
	for i, name := range []string{"main", "admin_a", "admin_b", "admin_c", "admin_d"} {
		s.addresses.Store(name, fmt.Sprintf("127.0.0.1:%d", firstPort+i))
	}
}

// makeHistory makes the history that [site.assertHistoryContinues] expects, and records the replies and the token in a folder.
func (s *site) makeHistory(t *testing.T, dir, flags string) {
	s.serve(book, flags)
	s.fleet("a")
	s.token = s.createToken("ops --role admin")
	s.createToken("viewer --role read")

	s.run(0, "switch green --idempotency-key first")
	s.apply(422, book+badRegex)
	s.ok("GET /releases/v4?wait=last")
	s.apply(200, book+service("shop", "hosts: [shop.test], retries: 1"))
	s.run(0, "rollout start shop green --steps 25 --bake 0s")
	s.run(0, "rollback shop")
	s.ok("POST /rollouts?service=shop&backend=green&steps=10,50&pause_at=10&bake=0s")
	s.awaitPhase(rollout.Paused)
	s.run(0, "freeze --reason upgrade")

	replies := map[string]any{}
	for _, path := range []string{"/config", "/releases", "/releases/v2/nodes", "/releases/v3/nodes", "/rollouts", "/services", "/tokens"} {
		replies[path] = get[any](s, path)
	}
	recordJSON(t, filepath.Join(dir, "replies.json"), replies)
	record(t, filepath.Join(dir, "token"), s.token+"\n")
}

func TestRecordDatabase(t *testing.T) {
	s := newRecordingCluster(t).site
	s.useStoredAddresses(31700)
	s.makeHistory(t, ".", "--data .")
	record(t, "backup", s.ok("GET /backup").body)
	require.Zero(t, s.server.stop(t))
	recordDatabase(t, "controlplane.db.gz", s.read("controlplane.db"))
}

func TestRecordEtcd(t *testing.T) {
	c := newRecordingCluster(t)
	c.useStoredAddresses(31710)
	c.makeHistory(t, "etcd", c.etcd())
	require.Zero(t, c.server.stop(t))
	recordJSON(t, "etcd/prefix.json", c.dumpPrefix())
}

// TestRecordEndpoints makes what [TestReleasedEndpointsOutliveTheUpgrade] expects.
func TestRecordEndpoints(t *testing.T) {
	c := newRecordingCluster(t)
	c.useStoredAddresses(31720)
	for _, flags := range []string{"--data .", c.etcd()} {
		c.serve(from("registry: web", "registry: next"), flags)
		c.ok("PUT /registry/web/a?ttl=1h&address=127.0.0.1:1")
		c.ok("PUT /registry/web/b?ttl=1h&address=127.0.0.1:2")
		c.ok("PUT /registry/web/c?ttl=1h&address=127.0.0.1:3&ready=false")
		require.Zero(t, c.server.stop(t))
	}
	recordDatabase(t, "endpoints/controlplane.db.gz", c.read("controlplane.db"))
	recordJSON(t, "endpoints/prefix.json", c.dumpPrefix())
}

// overSockets has Unix sockets in place of ports, since a stored copy cannot ask for a free port.
// The service "shop" gets no request. It is there for its endpoints.
const overSockets = `
listeners:
  - name: main
    address: 127.0.0.1:1
    tls: [{cert: www.crt, key: www.key}]
    envoy: {listener: {address: {pipe: {path: main.sock}}}}
services:
  book:
    initial: blue
    backends: {blue: {static: ["127.0.0.1:1"]}, green: {static: ["127.0.0.1:2"]}}
    envoy:
      cluster:
        type: STATIC
        eds_cluster_config: null
        load_assignment: {cluster_name: book, endpoints: [{lb_endpoints: [{endpoint: {address: {pipe: {path: book.sock}}}}]}]}
  shop:
    hosts: [shop.test]
    initial: blue
    backends: {blue: {static: ["127.0.0.1:3"]}, green: {static: ["127.0.0.1:4"]}}
`

func TestRecordStandby(t *testing.T) {
	s := newRecordingCluster(t).site
	s.install("www", certstest.NewCA(t).Issue(t, "www.test"))
	s.serve(overSockets)
	standby := s.start("standby --dir . --xds $xds --listen $standby")
	s.fleet("a")

	version := s.ok(switchTo("green", "service=book&wait=last")).Versions["rds"]
	require.True(t, strings.HasPrefix(version, "v2-"), version)
	standby.awaitOutput(t, version)
	record(t, "standby.json", s.read("standby.json"))
}
