package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADrainNamesAnotherServiceAtTheSameAddress(t *testing.T) {
	s, _ := running(t, book+`  shop:
    prefix: /shop
    initial: blue
    backends: {blue: {static: [$blue]}, green: {static: [$green]}}
`, "a")
	assert.Contains(t, s.run(5, "switch book green --wait drained"), "v2 is proven, but blue must not be stopped")
	assert.Contains(t, s.run(3, "drain book"), s.address("blue")+" also belongs to blue of shop, which has traffic")
	s.run(0, "drain book --ignore-shared")

	socket := s.socket("ws://$main/shop", nil)
	require.Equal(t, "blue", socket())
	s.run(0, "switch shop green")
	s.awaitHolder("has requests or streams open: 1 (for blue of shop")
}

func TestADrainingListenerHoldsTheDrain(t *testing.T) {
	for name, flags := range map[string]string{"from the sink": "", "from the admin": "--stats-interval 0"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.serve(book)
			s.envoy("a", flags)
			s.awaitSync("a")
			s.fleet()
			user := s.visitor(nil)
			require.Equal(t, "blue", user.visit("http://$main/"))

			s.apply(200, strings.Replace(book, "name: main", "name: web", 1))
			s.run(0, "switch green")
			s.awaitHolder(`is draining the listener "main"`)
			require.Equal(t, "blue", user.visit("http://$main/"), "the kept connection has the old routes")

			user.CloseIdleConnections()
			s.run(0, "drain")
		})
	}
}

func TestEachProcessOfASharedIDCounts(t *testing.T) {
	s, _ := running(t, book, "a")
	link := s.relay()
	s.write("twin.yaml", s.run(0, "bootstrap --node a --admin $admin_twin --xds $relay"))
	twin := s.startEnvoy("twin")
	eventually(t, "both are in sync", func() bool { return s.node("a").Streams == 2 && s.node("a").InSync })
	link.cut(true)
	eventually(t, "one has lost its link", func() bool { return s.node("a").Streams == 1 })

	assert.Contains(t, s.run(5, "switch green --deadline 3s"), "with no xDS stream")
	require.Positive(t, s.spreadOverConnections(40)["blue"])
	s.awaitHolder("the proxy a has a process at 127.0.0.1 with no xDS stream, which still serves its old routes")
	assert.Contains(t, s.run(0, "nodes"), "still serves its old routes")

	twin.kill()
	s.run(0, "drain")
}

func TestAProxyThatIsCutOffPastLostAfterHoldsTheDrainWhileItAnswers(t *testing.T) {
	s, _ := running(t, strings.Replace(book, "$proxies", "$proxies, lost_after: 1s", 1), "a")
	link := s.relay()
	b := s.envoy("b", "--xds $relay")
	s.awaitSync("b")
	link.cut(true)
	s.server.awaitOutput(t, "a proxy has no xDS stream, and still serves its old routes")

	const stray = "the proxy b has left the roster, and still serves its old routes"
	assert.Contains(t, s.run(0, "switch green"), stray)
	assert.Contains(t, s.run(5, "drain --timeout 3s"), stray)
	assert.Contains(t, s.run(0, "status"), stray)
	assert.Contains(t, s.run(1, "doctor"), stray)
	assert.Contains(t, s.viewer().open("/ui/"), stray)

	s.server.kill()
	s.serve("")
	s.awaitSync("a")
	s.awaitHolder(stray)

	b.kill()
	s.run(0, "drain")
	assert.NotContains(t, s.run(0, "status"), "the proxy b")
}
