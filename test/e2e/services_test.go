package e2e

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"example.com/controlplane/internal/certs/certstest"
	"example.com/controlplane/internal/release"
)

// service is a line to add to a config: a service on blue and green, with further keys.
func service(name, keys string) string {
	return fmt.Sprintf("  %s: {initial: blue, backends: {blue: {static: [$blue]}, green: {static: [$green]}}, verify: {}, %s}\n", name, keys)
}

func TestASiteAnAPIAndAWebSocketSwitchApart(t *testing.T) {
	s, ca := newSite(t), certstest.NewCA(t)
	s.install("site", ca.Issue(t, "www.test"))
	s.serve(`
listeners:
  - {name: main, address: $main}
  - {name: secure, address: $secure, tls: [{cert: site.crt, key: site.key}]}
proxies: {$proxies}
services:
` + service("site", "hosts: [www.test], listeners: [secure]") + service("api", "hosts: [api.test], protocol: grpc") + service("chat", "prefix: /chat"))
	s.fleet("a")
	conn, err := grpc.NewClient(s.address("main"), grpc.WithAuthority("api.test"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	rpc, browser := grpc_health_v1.NewHealthClient(conn), s.visitor(ca.Trusted())
	sides := func() string {
		var header metadata.MD
		_, err := rpc.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}, grpc.Header(&header))
		require.NoError(t, err)
		return fmt.Sprint(browser.visit("https://www.test@$secure/"), " ", header["backend"][0], " ", s.socket("ws://$main/chat", nil)())
	}
	stream, err := rpc.Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
	_, err = stream.Recv()
	require.NoError(t, err)
	opened, socket := time.Now(), s.socket("ws://$main/chat", nil)

	assert.Equal(t, "blue blue blue", sides())
	for _, step := range [][2]string{{"site", "green blue blue"}, {"api", "green green blue"}, {"chat", "green green green"}} {
		assert.Contains(t, s.run(0, "switch "+step[0]+" green"), "verified: switch, "+step[0]+" on green")
		assert.Equal(t, step[1], sides())
	}
	assert.EqualValues(t, 1, browser.dials.Load())

	// The stream must outlive Envoy's default timeout of 15 s. It stays idle, so there is no event to wait for.
	time.Sleep(time.Until(opened.Add(16 * time.Second)))
	s.blue.health.Shutdown()
	update, err := stream.Recv()
	require.NoError(t, err)
	assert.Equal(t, grpc_health_v1.HealthCheckResponse_NOT_SERVING, update.GetStatus())
	assert.Equal(t, "blue", socket())
	assert.Contains(t, s.run(3, "rollback api"), "not SERVING")
}

func TestRequestsAreRoutedByHostAndPrefix(t *testing.T) {
	s, _ := running(t, book+service("shop", "hosts: [Shop.Test]")+service("cart", "hosts: [shop.test], prefix: /cart")+service("any", "hosts: ['*.shop.test']"), "a")
	s.ok(switchTo("green", "service=cart&wait=verified"))
	s.ok(switchTo("green", "service=any&wait=verified"))
	for target, want := range map[string]string{
		"shop.test@$main/": "blue", "shop.test@$main/cart": "green", "SHOP.test@$main/cart/1": "green", "shop.test@$main/cartoon": "blue",
		"shop.test@$main/cart/../x": "blue", "eu.shop.test@$main/": "green", "other.test@$main/cart": "blue",
	} {
		assert.Equal(t, want, s.visit("http://"+target), target)
	}
}

func TestAPreviewReachesTheIdleBackend(t *testing.T) {
	s, _ := running(t, book+"    preview: {header: X-Preview, value: '100%REQ(x)%', host: next.test}\n", "a")
	for i := range 2 {
		assert.Equal(t, side(i), s.visit("http://$main/", "X-Preview", "100%REQ(x)%"))
		assert.Equal(t, side(i), s.visit("http://next.test@$main/"))
		assert.Equal(t, side(i+1), s.visit("http://$main/", "X-Preview", "other"))
		s.ok(switchTo(side(i)))
	}
}

func TestTimeoutsRetriesAndProtocolsTakeEffect(t *testing.T) {
	s, _ := running(t, book+service("slow", "prefix: /slow, timeout: 2s, websocket: false")+service("two", "prefix: /two, protocol: http2")+
		strings.NewReplacer("[$blue]", "[$blue, $dead]", "verify: {}, ", "").Replace(service("flaky", "prefix: /flaky, retries: 1")), "a")
	assert.Contains(t, s.visit("http://$main/?echo"), "HTTP/1.1")
	assert.Contains(t, s.visit("http://$main/two?echo"), "HTTP/2.0")
	for range 20 {
		require.Equal(t, "blue", s.visit("http://$main/flaky"))
	}
	assert.Contains(t, s.socket("ws://$main/slow", nil)(), "403")
	s.blue.hang.Store(true)
	assert.Contains(t, s.visit("http://$main/slow"), "504")
}

func TestManyOpenWebSocketsStallNoRequest(t *testing.T) {
	s, _ := running(t, book, "a")
	for range 1030 { // Envoy's default limit is 1,024.
		require.Equal(t, "blue", s.socket("ws://$main/", nil)())
	}
	assert.Equal(t, "blue", s.live())
}

func TestTheAccessLogKeepsNamesAsTextAndTrustsOneHop(t *testing.T) {
	s, envoys := running(t, strings.NewReplacer("name: main,", "name: main, access_log: stdout, trusted_hops: 1,", "book:", "a%BYTES_SENT%:").Replace(book), "a")
	assert.Contains(t, s.visit("http://$main/?echo", "X-Forwarded-For", "198.51.100.1, 203.0.113.9"), "203.0.113.9")
	envoys[0].awaitOutput(t, `"client":"203.0.113.9"`)
	assert.Contains(t, envoys[0].output(), `"service":"a%BYTES_SENT%"`)
}

func TestUsersSeeNothingOfTheProbes(t *testing.T) {
	s, _ := running(t, book, "a")
	response, err := s.visitor(nil).Get(s.url("http://$main/"))
	require.NoError(t, err)
	defer response.Body.Close()
	assert.NotContains(t, fmt.Sprint(response.Header), "Controlplane")
}

func TestRawFieldsAreMergedOverTheGeneratedOnes(t *testing.T) {
	const header = "response_headers_to_add: [{header: {key: %s, value: v}}]"
	s, envoys := running(t, strings.Replace(book, "name: main,", "name: main, envoy: {http: {server_name: edge}, listener: {stat_prefix: front}},", 1)+
		fmt.Sprintf("    envoy: {cluster: {connect_timeout: 0.5s}, route: {"+header+"}, virtual_host: {"+header+"}}\n", "of-route", "of-host"), "a")
	response, err := s.visitor(nil).Get(s.url("http://$main/"))
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, []string{"edge", "v", "v"}, []string{response.Header.Get("Server"), response.Header.Get("Of-Route"), response.Header.Get("Of-Host")})
	assert.Positive(t, envoys[0].stat("listener.front.downstream_cx_total"))
	assert.Contains(t, envoys[0].admin("/config_dump?resource=dynamic_active_clusters"), `"connect_timeout": "0.500s"`)
}

func TestUpstreamTLSChecksTheBackendAndNamesTheProxy(t *testing.T) {
	s, ca := newSite(t), certstest.NewCA(t)
	s.write("ca.crt", ca.CertPEM)
	s.install("client", ca.Issue(t, "proxy"))
	for name, host := range map[string]string{"good": "app.test", "impostor": "other.test"} {
		s.backend(name, &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, host).Certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.Trusted().RootCAs})
	}
	s.serve(book)
	s.fleet("a")
	check := s.load("http://$main/", nil)
	s.apply(200, book+strings.NewReplacer("$blue", "$good", "$green", "$impostor").Replace(
		service("app", "prefix: /app, upstream_tls: {sni: app.test, ca: ca.crt, cert: client.crt, key: client.key}")))
	assert.Equal(t, "good", s.visit("http://$main/app"))
	assert.Equal(t, release.Failed, s.call(422, switchTo("green", "service=app&wait=verified")).Status)
	s.apply(200, book)
	s.awaitSync("a")
	check()
}

func TestAGroupGetsOnlyItsOwnListenersAndAnswersOnlyForThem(t *testing.T) {
	s := newSite(t)
	s.serve(`
listeners: [{name: main, address: $main, groups: [edge]}, {name: inner, address: $inner, groups: [core]}]
proxies: {$proxies}
services:
` + service("site", "listeners: [main]") + service("billing", "listeners: [inner]"))
	edge, core := s.envoy("a", "--group edge"), s.envoy("b", "--group core")
	s.awaitSync("a", "b")
	assert.NotContains(t, edge.admin("/config_dump"), "billing")
	assert.Equal(t, 1, s.ok(switchTo("green", "service=billing&wait=verified")).Counts.Targets)
	assert.Equal(t, "green blue", s.visit("http://$inner/")+" "+s.live())

	core.kill()
	s.ok(switchTo("green", "service=site&wait=verified"))
}
