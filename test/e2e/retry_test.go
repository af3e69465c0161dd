package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALargeBodyIsSentAgainToAnotherInstance(t *testing.T) {
	// Without ejection, every other request meets the instance that is down.
	const keys = "    retries: 2\n    envoy: {cluster: {outlier_detection: null}}\n"
	config := strings.NewReplacer("[$shop]", "[$shop, $down]", "    verify: {path: /}\n", keys).Replace(edge)

	for name, config := range map[string]string{"edition 2": config, "no edition": strings.Replace(config, "edition: 2", "", 1)} {
		t.Run(name, func(t *testing.T) {
			s, proxy := runningEdge(t, config)
			for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
				for _, size := range []int{200_000, 200_000, 1 << 20, 1 << 20} {
					upload := ordinaryRequest{method: http.MethodPost, body: strings.Repeat("b", size)}.withDefaults()
					assert.EqualValues(t, size, upload.send(t, s.address("main"), protocol).received(t).BodyBytes)
				}
			}
			assert.GreaterOrEqual(t, proxy.stat("shop_blue.upstream_rq_retry$"), 4)

			s.mirror("down")
			upload := ordinaryRequest{method: http.MethodPost, body: strings.Repeat("b", 5<<20)}.withDefaults()
			assert.EqualValues(t, 5<<20, upload.send(t, s.address("main"), "HTTP/1.1").received(t).BodyBytes, "the size limits only retries")
		})
	}
}

func TestOnlySafeMethodsAreRepeatedAfterAReset(t *testing.T) {
	config := strings.NewReplacer("[$shop]", "[$flaky]", "    verify: {path: /}\n", "    retries: 2\n").Replace(edge)
	s, _ := runningEdge(t, config)
	var seen sync.Map
	s.handle("flaky", func(_ http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Values("X-Envoy-Retry-On"))
		if _, again := seen.LoadOrStore(r.URL.Path, true); !again {
			panic(http.ErrAbortHandler) // It closes the connection, with no reply.
		}
	})
	requests := 0
	statusOf := func(method string) int {
		requests++
		const asksForRetries = "%s /%d HTTP/1.1\r\nHost: shop.test\r\nX-Envoy-Retry-On: reset\r\n\r\n"
		return exchange(t, s.dial(t, "plain"), fmt.Sprintf(asksForRetries, method, requests)).status
	}

	for method, want := range map[string]int{"GET": 200, "HEAD": 200, "OPTIONS": 200, "POST": 503, "PUT": 503, "DELETE": 503} {
		assert.Equal(t, want, statusOf(method), method)
	}

	s.apply(200, strings.Replace(config, "retries: 2", "retries: 2\n    retry_safe_methods: false", 1))
	eventually(t, "a GET is not repeated", func() bool { return statusOf("GET") == 503 })
}

func TestAProbeIsNotRepeatedAfterAReset(t *testing.T) {
	s := newSite(t)
	s.handle("flaky", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	s.serve(strings.Replace(book, "[$green]", "[$green, $flaky]", 1) + "    retries: 2\nedition: 2")
	proxy := s.fleet("a")[0]

	assert.Contains(t, s.run(3, "switch green"), s.address("flaky"))
	assert.Zero(t, proxy.stat("book_green.upstream_rq_retry$"))
}
