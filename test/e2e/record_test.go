//go:build record

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
	"example.com/controlplane/internal/rollout"
)

var into = flag.String("into", "", "the folder of a new format, under testdata")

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

// TestRecordEtcd makes the history that [site.assertHistoryContinues] expects.
func TestRecordEtcd(t *testing.T) {
	c := newCluster(t, 1)
	c.api = "api"
	// These addresses are stored. They are outside the range of [freeAddress], so no later test gets a call that is meant for them.
	for i, name := range []string{"main", "admin_a", "admin_b", "admin_c", "admin_d"} {
		c.addresses.Store(name, fmt.Sprintf("127.0.0.1:%d", 31700+i))
	}
	c.serve(book, c.etcd())
	c.fleet("a")
	c.token = c.createToken("ops --role admin")
	c.createToken("viewer --role read")

	c.run(0, "switch green --idempotency-key first")
	c.apply(422, book+badRegex)
	c.ok("GET /releases/v4?wait=last")
	c.apply(200, book+service("shop", "hosts: [shop.test], retries: 1"))
	c.run(0, "rollout start shop green --steps 25 --bake 0s")
	c.run(0, "rollback shop")
	c.ok("POST /rollouts?service=shop&backend=green&steps=10,50&pause_at=10&bake=0s")
	c.awaitPhase(rollout.Paused)
	c.run(0, "freeze --reason upgrade")

	replies := map[string]any{}
	for _, path := range []string{"/config", "/releases", "/releases/v2/nodes", "/releases/v3/nodes", "/rollouts", "/services", "/tokens"} {
		replies[path] = get[any](c.site, path)
	}
	require.Zero(t, c.server.stop(t))

	var prefix struct{ Kvs []struct{ Key, Value []byte } }
	request := fmt.Sprintf(`{"key": %q, "range_end": %q}`, base("/controlplane/"), base("/controlplane0"))
	require.NoError(t, json.Unmarshal([]byte(askEtcd(t, c.client, c.expand("http://$etcd0/v3/kv/range"), request)), &prefix))
	values := map[string][]byte{}
	for _, pair := range prefix.Kvs {
		values[string(pair.Key)] = pair.Value
	}

	recordJSON(t, "etcd/prefix.json", values)
	recordJSON(t, "etcd/replies.json", replies)
	record(t, "etcd/token", c.token+"\n")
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
	s := newSite(t)
	s.install("www", certstest.NewCA(t).Issue(t, "www.test"))
	s.serve(overSockets)
	standby := s.start("standby --dir . --xds $xds --listen $standby")
	s.fleet("a")

	version := s.ok(switchTo("green", "service=book&wait=last")).Versions["rds"]
	require.True(t, strings.HasPrefix(version, "v2-"), version)
	standby.awaitOutput(t, version)
	record(t, "standby.json", s.read("standby.json"))
}
