package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"example.com/controlplane/internal/api"
)

const (
	manyInstances = 10_000
	manyBackends  = 100
)

// manyRegistries is a config whose backends have the names r0, r1 and so on in the registry.
func manyRegistries() string {
	var config strings.Builder
	config.WriteString("listeners: [{name: main, address: $main}]\nservices:\n")
	for n := range manyBackends / 2 {
		const line = "  s%d: {prefix: /s%[1]d, initial: blue, backends: {blue: {registry: r%d}, green: {registry: r%d}}}\n"
		fmt.Fprintf(&config, line, n, 2*n, 2*n+1)
	}
	return config.String()
}

// instanceCall registers or removes the simulated instance n. Like a real one's, its id and its run do not compress.
func instanceCall(method string, n int) string {
	noise := sha256.Sum256(fmt.Append(nil, n))
	call := fmt.Sprintf("%s /registry/r%d/web-%x?", method, n%manyBackends, noise[:5])
	if method == http.MethodDelete {
		return call
	}
	return fmt.Sprintf("%sttl=1h&address=127.1.%d.%d:8080&run=%x", call, n/250, 1+n%250, noise[16:])
}

func (s *site) registerMany() {
	const callers = 8
	s.client.Transport = &http.Transport{MaxIdleConnsPerHost: callers}

	var calls errgroup.Group
	calls.SetLimit(callers)
	for n := range manyInstances {
		calls.Go(func() error {
			reply, err := s.try(instanceCall(http.MethodPut, n), "")
			if err == nil && reply.status != http.StatusOK {
				return fmt.Errorf("instance %d: %s", n, reply.body)
			}
			return err
		})
	}
	require.NoError(s.t, calls.Wait())
}

var putBytesMetric = regexp.MustCompile(`(?m)^etcd_debugging_mvcc_total_put_size_in_bytes (\S+)$`)

// bytesPut is etcd's own count of the keys and values that it has been given.
func (c *cluster) bytesPut() int {
	response, err := c.client.Get(c.expand("http://$etcd0/metrics"))
	require.NoError(c.t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)

	match := putBytesMetric.FindSubmatch(metrics)
	require.NotNil(c.t, match)
	count, err := strconv.ParseFloat(string(match[1]), 64)
	require.NoError(c.t, err)
	return int(count)
}

func TestOneInstancesChangeWritesLittleToEtcdAndOutlivesTheLeader(t *testing.T) {
	c := newCluster(t, 1)

	// A single server fills the registry sooner, because its calls wait for no write.
	c.api = "api"
	c.serve(manyRegistries(), "--data .")
	c.registerMany()
	require.Zero(t, c.server.stop(t))
	c.run(0, "restore controlplane.db "+c.etcd())

	c.add("--lease 2s")
	c.add("--lease 2s")
	leader, follower := c.replicas[0], c.replicas[1]
	require.Equal(t, leader.name, follower.awaitReplicas(2))
	c.roam(2)
	c.api = follower.api
	proxy := c.fleet("a")[0]

	for _, call := range []string{
		instanceCall(http.MethodPut, manyInstances),
		instanceCall(http.MethodPut, 100) + "&ready=false",
		instanceCall(http.MethodDelete, 200),
		instanceCall(http.MethodDelete, 300),
	} {
		before := c.bytesPut()
		follower.ok(call + "&wait=acked") // It answers once the change is published, so the head has been written too.
		written := c.bytesPut() - before
		t.Logf("%d bytes for %s", written, call)
		assert.Positive(t, written, call)
		assert.LessOrEqual(t, written, 10_000, call)
	}

	hosts := proxy.stat(`s\d+_(blue|green).membership_total`)
	changes := proxy.stat(`s\d+_(blue|green).membership_change`)
	require.Equal(t, manyInstances-2, hosts)

	leader.kill()
	eventually(t, "the follower leads", func() bool { return follower.awaitReplicas(1) == follower.name })
	c.awaitSync("a")
	assert.Equal(t, hosts, proxy.stat(`s\d+_(blue|green).membership_total`))
	assert.Equal(t, changes, proxy.stat(`s\d+_(blue|green).membership_change`), "the new leader has served other endpoints")
	for n := range manyBackends / 2 {
		for name, backend := range get[api.Service](follower.site, fmt.Sprint("/service?service=s", n)).Backends {
			want := manyInstances / manyBackends
			if n == 0 && name == "blue" {
				want -= 2 // One has joined, one is not ready, and two have left.
			}
			assert.Equal(t, want, backend.Ready, "%s of s%d", name, n)
		}
	}
}
