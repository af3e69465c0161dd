package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

var (
	segments     = []string{"a", "b", "ab", "A"}
	oddSegments  = []string{"", ".", "..", "%61", "%2e%2E", "a%2Fb", "a;x", "a.png", `a\b`}
	routeHosts   = []string{"*", "shop.test", "*.shop.test"}
	requestHosts = []string{"shop.test", "SHOP.test:8080", "eu.shop.test", "a.eu.shop.test", "other.test", "shop.test."}
	routeRegexes = []string{`/a/.*`, `.*\.png`, `/[ab]+`, `^/(a|b)/[^/]+$`, `(?i)/a`, `/a.*b`, `/[a-z]{2,120}/.*`}
	someMethods  = []string{"GET", "POST", "DELETE"}
)

func drawPath(t *rapid.T, from []string, most int) string {
	return "/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(from), 0, most).Draw(t, "segments"), "/")
}

func drawPairs(t *rapid.T, names ...string) map[string]string {
	return rapid.MapOfN(rapid.SampledFrom(names), rapid.SampledFrom([]string{"1", "1", "2", "%31"}), 0, 2).Draw(t, "pairs")
}

func drawMatch(t *rapid.T) spec.Match {
	var match spec.Match
	switch rapid.IntRange(0, 4).Draw(t, "kind") {
	case 0:
		match.Path = drawPath(t, segments, 2)
	case 1:
		match.Regex = rapid.SampledFrom(routeRegexes).Draw(t, "regex")
	default:
		match.Prefix = drawPath(t, segments, 2)
	}
	if rapid.Bool().Draw(t, "has conditions") {
		match.Methods = rapid.SliceOfN(rapid.SampledFrom(someMethods), 0, 2).Draw(t, "methods")
		match.Headers = drawPairs(t, "x-a", "x-b")
		match.Query = drawPairs(t, "p", "q")
	}
	return match
}

// drawRoutes returns a valid config. Each route says in a header of the reply which one it is.
func drawRoutes(t *rapid.T, s *site, edge bool) string {
	config := spec.Config{
		Listeners: []spec.Listener{{Name: "main", Address: s.address("main"), Edge: &edge}},
		Proxies:   spec.Proxies{Admin: s.expand("http://$admin_a")},
		Services:  map[string]spec.Service{},
	}
	isValid := func() bool {
		text, _ := json.Marshal(config)
		_, err := spec.Parse("", text)
		return err == nil
	}
	named := func(name string) spec.Policies {
		return spec.Policies{ResponseHeaders: &spec.HeaderChanges{Set: map[string]string{"rule": name}}}
	}

	for _, name := range []string{"s0", "s1", "s2", "s3"} {
		service := spec.Service{
			Initial:  rapid.SampledFrom([]string{"blue", "green"}).Draw(t, "initial"),
			Backends: map[string]spec.Backend{"blue": {Static: []string{s.address("blue")}}, "green": {Static: []string{s.address("green")}}},
			Hosts:    rapid.SliceOfNDistinct(rapid.SampledFrom(routeHosts), 1, 2, rapid.ID).Draw(t, "hosts"),
			Match:    []spec.Match{drawMatch(t)},
			Preview:  &spec.Preview{Header: "x-b", Value: "2"},
			Policies: named(name),
		}
		if config.Services[name] = service; !isValid() {
			delete(config.Services, name)
			continue
		}
		for range rapid.IntRange(0, 5).Draw(t, "routes") {
			longer := service
			route := spec.Route{Match: []spec.Match{drawMatch(t)}, Policies: named(fmt.Sprint(name, " ", len(service.Routes)))}
			longer.Routes = append(slices.Clone(service.Routes), route)
			if config.Services[name] = longer; isValid() {
				service = longer
			}
		}
		config.Services[name] = service
	}
	text, _ := json.Marshal(config)
	return string(text)
}

// sendAsWritten sends a request whose target no library has tidied, and returns the rule and the backend that answered.
func (s *site) sendAsWritten(t require.TestingT, method, host, target string, headers map[string]string) string {
	conn, err := net.Dial("tcp", s.address("main"))
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: %s\r\nContent-Length: 0\r\n", method, target, host)
	for name, value := range headers {
		fmt.Fprintf(conn, "%s: %s\r\n", name, value)
	}
	fmt.Fprint(conn, "\r\n")

	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Sprint(response.StatusCode)
	}
	return response.Header.Get("Rule") + " on " + string(body)
}

func expectedAnswer(r api.Routing) string {
	switch {
	case r.Outcome == api.NoRoute:
		return "404"
	case r.Route == nil:
		return r.Service + " on " + r.Backends.Live()
	}
	return fmt.Sprint(r.Service, " ", *r.Route, " on ", r.Backends.Live())
}

func TestRouteAgreesWithEnvoyOnRandomRoutes(t *testing.T) {
	for name, edge := range map[string]bool{"edge": true, "plain": false} {
		t.Run(name, func(t *testing.T) {
			s, _ := running(t, fmt.Sprintf("listeners: [{name: main, address: $main, edge: %t}]\nproxies: {$proxies}\n", edge)+
				"services: {first: {backends: {only: {static: [$blue]}}}}\n", "a")
			answers := map[string]int{}
			asked := 0
			rapid.Check(t, func(rt *rapid.T) {
				config := drawRoutes(rt, s, edge)
				applied, err := s.try("PUT /config?prune=true&wait=last", config)
				require.NoError(rt, err)
				require.Equal(rt, 200, applied.status, applied.body)
				s.write("random.json", config)

				for range 20 {
					method := rapid.SampledFrom(someMethods).Draw(rt, "method")
					host := rapid.SampledFrom(requestHosts).Draw(rt, "host")
					headers := drawPairs(rt, "X-A", "x-b")
					target := drawPath(rt, slices.Concat(segments, segments, segments, oddSegments), 3)
					separator := "?"
					for _, pair := range rapid.SliceOfN(rapid.SampledFrom([]string{"p=1", "q=1", "p=2", "p=%31", "q", "P=1"}), 0, 3).Draw(rt, "query") {
						target, separator = target+separator+pair, "&"
					}

					said := s.askRoute(method, "http://"+host+target, headers, asked%200 == 0)
					asked++
					got := s.sendAsWritten(rt, method, host, target, headers)
					for start := time.Now(); got != expectedAnswer(said) && time.Since(start) < time.Second; { // Envoy's workers can lag its admin.
						time.Sleep(50 * time.Millisecond)
						got = s.sendAsWritten(rt, method, host, target, headers)
					}
					require.Equal(rt, expectedAnswer(said), got, "%s %s%s %v under %s", method, host, target, headers, config)
					answers[fmt.Sprint(said.Outcome, said.Route != nil, said.Preview)]++
				}
			})
			assert.GreaterOrEqual(t, len(answers), 5, "the requests must reach routes, services, previews and nothing: %v", answers)
		})
	}
}

// askRoute asks the server. With alsoFile, the command must say the same of the file random.json.
func (s *site) askRoute(method, target string, headers map[string]string, alsoFile bool) api.Routing {
	query := url.Values{"url": {target}, "method": {method}}
	line := "route --json -f random.json --method " + method + " " + target
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		query.Set("headers."+name, headers[name])
		line += " --header " + name + ":" + headers[name]
	}
	said := get[api.Routing](s, "/route?"+query.Encode())
	if alsoFile {
		var fromFile api.Routing
		require.NoError(s.t, json.Unmarshal([]byte(s.run(0, line)), &fromFile))
		assert.Equal(s.t, []any{said.Outcome, said.Service, said.Route}, []any{fromFile.Outcome, fromFile.Service, fromFile.Route})
	}
	return said
}

const routedBook = book + `    sticky: true
    preview: {header: x-preview}
    routes:
      - {match: [{prefix: /upload, methods: [POST]}, {regex: '.*\.png'}], timeout: 1s}
      - {match: {path: /socket}}
  docs:
    match: [{prefix: /docs}, {prefix: /help}]
    backends: {main: {static: [$docs]}}
    verify: {}
`

func TestAllRoutesOfAServiceMoveTogether_AndOneDrainCoversThem(t *testing.T) {
	s := newSite(t)
	s.backend("docs", nil)
	s.serve("edition: 2" + routedBook)
	s.fleet("a")
	socket := s.socket("ws://$main/socket", nil)
	require.Equal(t, "blue", socket())
	assert.Equal(t, "green", s.visit("http://$main/a.png", "X-Preview", "1"))
	assert.Equal(t, "docs", s.visit("http://$main/help/a"))
	assert.Equal(t, "blue", s.visit("http://$main/help/a.png"), "a regex comes before a prefix")

	s.ok("POST /rollouts?backend=green&steps=50&pause_at=50&bake=0s&wait=paused")
	sides := map[string]bool{}
	for user := range 20 {
		cookie := fmt.Sprint("controlplane_user=", user)
		side := s.visit("http://$main/", "Cookie", cookie)
		assert.Equal(t, side, s.visit("http://$main/a.png", "Cookie", cookie))
		sides[side] = true
	}
	assert.Len(t, sides, 2)
	assert.Contains(t, s.run(0, "route http://$main/upload/1 -X post"), "route:    routes[0], the prefix /upload by POST\n"+
		"policy:   timeout: 1s\nbackend:  blue 50%, green 50%")

	s.run(0, "rollout promote")
	assert.Equal(t, "green", s.visit("http://$main/a.png"))
	s.awaitHolder("has requests or streams open: 1")
}

func TestAServiceWithOneBackendOrNoneHasNothingToSwitch(t *testing.T) {
	s := newSite(t)
	s.backend("docs", nil)
	s.serve(routedBook + "  apex: {hosts: [apex.test], redirect: {host: www.test}}\n")
	s.fleet("a")
	for _, service := range []string{"docs", "apex"} {
		for _, command := range []string{"switch %s main", "rollback %s", "rollout start %s main", "drain %s", "idle %s"} {
			assert.Contains(t, s.run(3, fmt.Sprintf(command, service)), "so there is nothing to switch")
		}
		s.run(0, "endpoints "+service)
	}
	s.run(0, "traffic docs")
	assert.Contains(t, s.run(3, "traffic apex"), "nothing to measure")
	assert.Equal(t, "main\n", s.run(0, "live docs"))
	assert.Regexp(t, `apex +- +- +- +no: there is nothing to switch`, s.run(0, "status"))
	assert.NotContains(t, s.viewer().open("/ui/"), "Switch to main")
	s.run(0, "doctor")
	s.run(0, "validate controlplane.yaml")
	s.run(2, "validate controlplane.yaml -f controlplane.yaml")
	assert.Contains(t, s.run(0, "diff controlplane.yaml"), "No change")
	s.run(0, "switch green") // The only service that can be meant.

	// The one backend is renamed, and then gets a second.
	s.apply(200, strings.Replace(routedBook, "{main: {static: [$docs]}}", "{old: {static: [$docs]}}", 1))
	s.apply(200, strings.Replace(routedBook, "{main: {static: [$docs]}}", "{old: {static: [$docs]}, new: {static: [$blue]}}\n    initial: new", 1))
	assert.Equal(t, "docs", s.visit("http://$main/docs"), "an apply moves no traffic")
	s.run(0, "switch docs new")
}
