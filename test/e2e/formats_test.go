package e2e

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/store"
)

// forEachFormat runs a test on each folder of what an earlier release stored. Never write such a folder anew.
func forEachFormat(t *testing.T, test func(t *testing.T, dir string)) {
	t.Parallel()
	formats, err := filepath.Glob("testdata/format*")
	require.NoError(t, err)
	require.NotEmpty(t, formats)

	for _, dir := range formats {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, dir) })
	}
}

func fixture(t testing.TB, dir, name string) string {
	content, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(content)
}

func TestAReleasedDatabaseOpensWhole(t *testing.T) {
	forEachFormat(t, func(t *testing.T, dir string) {
		s := newSite(t)
		s.loadDatabase(dir)
		s.serve("", "--data .")
		s.assertHistoryContinues(dir)
	})
}

func TestAReleasedBackupOpensWhole(t *testing.T) {
	forEachFormat(t, func(t *testing.T, dir string) {
		s := newSite(t)
		s.write("backup", fixture(t, dir, "backup"))
		s.run(0, "restore backup")
		s.serve("")
		s.assertHistoryContinues(dir)
	})
}

func TestAReleasedEtcdPrefixOpensWhole(t *testing.T) {
	forEachFormat(t, func(t *testing.T, dir string) {
		c := newCluster(t, 1)
		c.api = "api"
		c.loadPrefix(filepath.Join(dir, "etcd"))
		c.serve("", c.etcd())
		c.assertHistoryContinues(filepath.Join(dir, "etcd"))
		assert.Equal(t, fmt.Sprint(store.Format), string(c.dumpPrefix()["/controlplane/format"]))
	})
}

// In the fixtures, blue has the registered instances a and b, and c, which is not ready. None of them reports again.
func TestReleasedEndpointsOutliveTheUpgrade(t *testing.T) {
	forEachFormat(t, func(t *testing.T, dir string) {
		c := newCluster(t, 1)
		c.api = "api"
		c.loadDatabase(filepath.Join(dir, "endpoints"))
		c.loadPrefix(filepath.Join(dir, "endpoints"))

		for _, flags := range []string{"--data .", c.etcd()} {
			c.serve("", flags)
			assert.Equal(t, 2, c.side("blue").Ready, flags)
			c.ok("DELETE /registry/web/a")
			require.Zero(t, c.server.stop(t))

			c.serve("", flags)
			assert.Equal(t, 1, c.side("blue").Ready, flags)
			assert.Len(t, get[api.Endpoints](c.site, "/services/book/endpoints").Endpoints, 2, flags)
			require.Zero(t, c.server.stop(t))
		}
		assert.NotContains(t, c.dumpPrefix(), "/controlplane/data/local/endpoints")
	})
}

func (s *site) loadDatabase(dir string) {
	unzipped, err := gzip.NewReader(strings.NewReader(fixture(s.t, dir, "controlplane.db.gz")))
	require.NoError(s.t, err)
	database, err := io.ReadAll(unzipped)
	require.NoError(s.t, err)
	s.write("controlplane.db", string(database))
}

func (c *cluster) loadPrefix(dir string) {
	var values map[string][]byte
	require.NoError(c.t, json.Unmarshal([]byte(fixture(c.t, dir, "prefix.json")), &values))
	for key, value := range values {
		pair := fmt.Sprintf(`{"key": %q, "value": %q}`, base(key), base(string(value)))
		askEtcd(c.t, c.client, c.expand("http://$etcd0/v3/kv/put"), pair)
	}
}

// dumpPrefix returns all that etcd has under the default prefix.
func (c *cluster) dumpPrefix() map[string][]byte {
	var prefix struct{ Kvs []struct{ Key, Value []byte } }
	request := fmt.Sprintf(`{"key": %q, "range_end": %q}`, base("/controlplane/"), base("/controlplane0"))
	require.NoError(c.t, json.Unmarshal([]byte(askEtcd(c.t, c.client, c.expand("http://$etcd0/v3/kv/range"), request)), &prefix))

	values := map[string][]byte{}
	for _, pair := range prefix.Kvs {
		values[string(pair.Key)] = pair.Value
	}
	return values
}

// assertHistoryContinues checks that the server gives the replies that the earlier release gave.
// It then uses the stored token, freeze, idempotency key, open rollout and means to roll back.
func (s *site) assertHistoryContinues(dir string) {
	t := s.t
	s.call(401, "GET /status")
	s.token = strings.TrimSpace(fixture(t, dir, "token"))

	var replies map[string]any
	require.NoError(t, json.Unmarshal([]byte(fixture(t, dir, "replies.json")), &replies))
	require.NotEmpty(t, replies)
	for path, then := range replies {
		holds(t, path, then, get[any](s, path))
	}

	assert.Contains(t, s.run(3, "switch book blue"), "froze")
	s.run(0, "unfreeze")
	assert.Contains(t, s.run(0, "switch green --idempotency-key first"), "v2 verified")
	assert.Contains(t, s.ok("POST /rollouts/latest/abort?service=shop").body, `"rolling_back"`)
	assert.Contains(t, s.run(0, "rollback book --no-wait"), "book on blue")
	assert.Contains(t, s.run(3, "rollback --of v5"), "since v5, this has changed again: the traffic of shop")
}

// The copy has a listener with TLS on main.sock, and its service "book" is on green, at book.sock. No server runs.
func TestAReleasedStandbyCopyIsServed(t *testing.T) {
	forEachFormat(t, func(t *testing.T, dir string) {
		s := newSite(t)
		socket, err := net.Listen("unix", filepath.Join(s.dir, "book.sock"))
		require.NoError(t, err)
		go func() { _ = s.green.server.Serve(socket) }()

		s.write("standby.json", fixture(t, dir, "standby.json"))
		s.start("standby --dir . --xds $xds --listen $standby").awaitOutput(t, "has_copy=true")
		e := s.envoy("a", "--standby $standby")

		user := s.visitor(nil)
		user.Transport = &http.Transport{
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, // The stored certificate expires.
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(s.dir, "main.sock"))
			},
		}
		eventually(t, "the copy is served", func() bool { return user.visit("https://www.test@$main/") == "green" })

		assert.Equal(t, 1, e.stat("cluster.book_green.upstream_rq_200"))
		assert.Contains(t, e.admin("/clusters"), "shop_blue::127.0.0.1:3::")
		assert.Zero(t, e.stat("update_rejected"))
	})
}

// holds checks that a reply has all that it had then. It may have gained fields.
func holds(t testing.TB, at string, then, now any) {
	switch then := then.(type) {
	case map[string]any:
		require.IsType(t, then, now, at)
		for key, value := range then {
			holds(t, at+"."+key, value, now.(map[string]any)[key])
		}
	case []any:
		require.Len(t, now, len(then), at)
		for i, value := range then {
			holds(t, at+"[]", value, now.([]any)[i])
		}
	default:
		assert.Equal(t, then, now, at)
	}
}
