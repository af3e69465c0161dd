package e2e

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

// guardedSites has a host with guarded routes, one that is guarded but for some routes, and one with no access rule.
const guardedSites = `
listeners: [{name: main, address: $main, trusted_hops: 1, edge: %t}]
proxies: {$proxies}
services:
  shop:
    hosts: [shop.test]
    backends: {main: {static: [$mirror]}}
    routes:
      - {match: [{prefix: /admin}, {prefix: /a/@b}, {path: /login}, {regex: "/users/[0-9]+/keys"}], allow: 10.0.0.0/8}
      - {match: {regex: '.*\.css'}, allow: all}
  intranet:
    hosts: [intranet.test]
    backends: {main: {static: [$mirror]}}
    allow: 10.0.0.0/8
    routes: [{match: [{prefix: /public}, {path: /login}, {regex: '/files/[^/]+\.css'}], allow: all}]
  open:
    hosts: [open.test]
    backends: {main: {static: [$mirror]}}
`

// pathMirror starts a backend that answers with the target as it arrived, which Go's own server would refuse if it were malformed.
func (s *site) pathMirror() {
	listener, err := net.Listen("tcp", s.address("mirror"))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = listener.Close() })
	serve := func(conn net.Conn) {
		defer conn.Close()
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if fields := strings.Split(lines.Text(), " "); fields[0] == "GET" {
				fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(fields[1]), fields[1])
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
}

// getAsWritten sends a target that no client library has tidied.
func (s *site) getAsWritten(client, host, target string) (status int, body string) {
	conn, err := net.Dial("tcp", s.address("main"))
	require.NoError(s.t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nX-Forwarded-For: %s\r\n\r\n", target, host, client)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(text)
}

func TestKnownSpellingsOfAGuardedPathAreRefusedAndInnocentOnesPass(t *testing.T) {
	withAndWithoutEdge(t, func(t *testing.T, edge bool) {
		s := newSite(t)
		s.pathMirror()
		s.serve(fmt.Sprintf(guardedSites, edge))
		s.fleet("a")

		for _, target := range strings.Fields(`
			shop.test/admin/x shop.test//admin/x shop.test/x/..%2Fadmin/x shop.test/x/..%5cadmin shop.test/x/%2e%2e/admin shop.test/%61dmin
			shop.test/admin;x shop.test/x/..;/admin shop.test/ADMIN shop.test/admin%2Fx shop.test/login/ shop.test/;x/login shop.test/a/%40b
			shop.test/users/1/KEYS/ shop.test/users//1%2Fkeys shop.test/admin/x;.css shop.test/ADMIN/x;.css?a
			intranet.test/public/..%2Fsecret intranet.test/public/..;/secret intranet.test/files/secret;.css intranet.test/files/a%2Fb.css`) {
			host, rest, _ := strings.Cut(target, "/")
			status, _ := s.getAsWritten("192.0.2.1", host, "/"+rest)
			assert.Contains(t, []int{400, 403}, status, target)
		}

		for client, targets := range map[string]string{
			"192.0.2.1": `shop.test/api/projects/a%2Fb shop.test/administrator shop.test/login/help shop.test/x;y shop.test/x?next=/..%2Fadmin
				shop.test/a%2F.git shop.test/img/a%2Fb.css shop.test/admin/a.css?v=1;2 intranet.test/public/a%2Fb intranet.test/files/a.css
				open.test/x/..%2Fadmin open.test/x/..%3B/admin`,
			"10.0.0.1": `shop.test/admin/a%2Fb shop.test/admin/x;y intranet.test/PUBLIC intranet.test/login/`,
		} {
			for _, target := range strings.Fields(targets) {
				host, rest, _ := strings.Cut(target, "/")
				_, arrived := s.getAsWritten(client, host, "/"+rest)
				assert.Equal(t, "/"+rest, arrived, target)
			}
		}
	})
}

var segmentParameters = regexp.MustCompile(`;[^/]*`)

// readings returns the paths that backends of different habits make of a target.
func readings(target string) []string {
	target, _, _ = strings.Cut(target, "?")
	stripParameters := func(p string) string { return segmentParameters.ReplaceAllString(p, "") }
	decode := func(p string) string {
		if decoded, err := url.PathUnescape(p); err == nil {
			return decoded
		}
		return p
	}
	turnSlashes := func(p string) string { return strings.ReplaceAll(p, `\`, "/") }

	all := []string{target}
	for _, habit := range []func(string) string{stripParameters, decode, turnSlashes, stripParameters, strings.ToLower, path.Clean} {
		for _, p := range all {
			if changed := habit(p); changed != p {
				all = append(all, changed)
			}
		}
	}
	return all
}

// respell writes a path in another way, which may or may not mean the same.
func respell(random *rand.Rand, plain string) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	slash := func() string {
		return pick("/", "/", "/", "/", "/", "//", "%2F", "%2f", "%5C", `\`, ";p/", "%3Bp/", ";/")
	}

	spelled := "/"
	for i, segment := range strings.Split(plain, "/")[1:] {
		if i > 0 {
			spelled += slash()
		}
		switch random.IntN(12) {
		case 0:
			spelled += pick("x", "public", "files", "\xff") + slash() + pick("..", "%2e%2E", ".%2e") + slash()
		case 1:
			spelled += pick(".", "%2e", "") + slash()
		}
		for _, char := range segment {
			text := string(char)
			spelled += []string{strings.ToUpper(text), fmt.Sprintf("%%%02x", char), text}[min(random.IntN(25), 2)]
		}
	}
	return spelled + pick("", "", "", slash(), ";x", ";.css", "%3B.css", ";\xff", "/.", "/x/..") + pick("", "", "?a=/", "?.css")
}

func TestNoSpellingLeadsADeniedClientToAGuardedPath(t *testing.T) {
	guardedInShop := regexp.MustCompile(`^(/admin(/.*)?|/a/@b(/.*)?|/login|/users/[0-9]+/keys)$`)
	openInIntranet := regexp.MustCompile(`^(/public(/.*)?|/login|/files/[^/]+\.css)$`)
	isGuarded := map[string]func(string) bool{
		"shop.test":     func(p string) bool { return guardedInShop.MatchString(p) && !strings.HasSuffix(p, ".css") },
		"intranet.test": func(p string) bool { return !openInIntranet.MatchString(p) },
	}
	paths := strings.Fields("/admin /admin/x /a/@b/c /login /users/12/keys /public/x /public/../secret /files/secret /files/a.css /files/a/b.css /x")

	withAndWithoutEdge(t, func(t *testing.T, edge bool) {
		s := newSite(t)
		s.pathMirror()
		s.serve(fmt.Sprintf(guardedSites, edge))
		s.fleet("a")
		config := spectest.Parse(t, s.read("controlplane.yaml"))
		table := config.RuleTable(config.Listeners[0])

		random := rand.New(rand.NewPCG(1, 2))
		counts := map[int]int{}
		for range 1500 {
			target := respell(random, paths[random.IntN(len(paths))])
			for host, guards := range isGuarded {
				status, arrived := s.getAsWritten("192.0.2.1", host, target)
				counts[status]++
				if utf8.ValidString(target) && !strings.Contains(target, ".;") { // Envoy itself refuses the one, and its versions differ on the other.
					rule := table.Find(spec.NewRequest(config.Listeners[0], "GET", host, target, nil))
					require.Equal(t, status == 400, rule.Refusal != nil, "the rule table and Envoy differ on %s%q", host, target)
				}
				if status != http.StatusOK {
					continue
				}
				for _, reading := range readings(arrived) {
					require.False(t, guards(reading), "%s%q arrived as %s, which a backend may read as %s", host, target, arrived, reading)
				}
			}
		}
		t.Log(counts)
		assert.Greater(t, min(counts[200], counts[400], counts[403]), 100, "each outcome is tried: %v", counts)
	})
}
