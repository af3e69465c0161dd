package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withTen returns a site whose live side is the registered instances i0 to i9.
func withTen(t *testing.T, keys string) (*site, []*backend) {
	s := newSite(t)
	all, _ := s.instances(10)
	s.serve(registered + keys)
	for i := range all {
		s.register("web", fmt.Sprint("i", i), "")
	}
	s.fleet("a")
	return s, all
}

func TestOneHTTP2ConnectionSpreadsOverAllInstances(t *testing.T) {
	s, _ := withTen(t, "    protocol: http2\n")
	v := s.visitor(nil)
	v.Transport.(*http.Transport).Protocols = new(http.Protocols)
	v.Transport.(*http.Transport).Protocols.SetUnencryptedHTTP2(true)
	counts := map[string]int{}
	for range 1000 {
		counts[v.visit("http://$main/")]++
	}
	for i := range 10 {
		assert.Equal(t, 100, counts[fmt.Sprint("i", i)])
	}
	assert.EqualValues(t, 1, v.dials.Load())

	s.register("web", "i0", "weight=11&wait=acked")
	assert.InDelta(t, 220, s.spread(400)["i0"], 12)
}

func TestRemovingOneOfTenMovesAboutATenthOfTheKeys(t *testing.T) {
	s, _ := withTen(t, "    hash_on: {header: X-User}\n")
	v := s.visitor(nil)
	place := func() (homes [2000]string) {
		for key := range homes {
			homes[key] = v.visit("http://$main/", "X-User", fmt.Sprint(key))
		}
		return homes
	}
	before := place()
	s.ok("DELETE /registry/web/i3?wait=acked")
	moved := 0
	for key, home := range place() {
		require.NotEqual(t, "i3", home)
		if home != before[key] {
			moved++
		}
	}
	t.Logf("%d of %d keys moved", moved, len(before))
	assert.InDelta(t, 0.11, float64(moved)/float64(len(before)), 0.04)
}

func TestEachKindOfKeyKeepsItsInstance(t *testing.T) {
	s, _ := withTen(t, "")
	for keys, request := range map[string]func(key int) string{
		"hash_on: {cookie: id}": func(key int) string { return s.visit("http://$main/", "Cookie", fmt.Sprint("id=", key)) },
		"hash_on: {query: id}":  func(key int) string { return s.visit(fmt.Sprint("http://$main/?id=", key)) },
		"balance: hash": func(key int) string {
			return s.visit("http://$main/", "X-Forwarded-For", fmt.Sprint("203.0.113.", key))
		},
	} {
		s.apply(200, strings.Replace(registered, "name: main,", "name: main, trusted_hops: 1,", 1)+"    "+keys+"\n")
		homes := map[string]bool{}
		for key := range 20 {
			homes[request(key)] = true
			require.Equal(t, request(key), request(key), keys)
		}
		assert.Greater(t, len(homes), 2, keys)
	}
}

func TestLeastRequestSparesABusyInstance(t *testing.T) {
	s, envoys := running(t, from("static: [$blue, $green]", "static: [$green]")+"    balance: least_request\n", "a")
	go func() {
		for got := "blue"; got == "blue"; {
			got = s.visit("http://$main/hold?on=green")
		}
	}()
	eventually(t, "green holds a request", func() bool { return s.green.holding.Load() == 1 && envoys[0].stat("book_blue.upstream_rq_active") == 1 })
	// Envoy draws two instances, so the busy one gets a request only when it is drawn twice.
	assert.InDelta(t, 250, s.spread(1000)["green"], 80)
}

func TestAnInstanceThatFailsRequestsIsEjected(t *testing.T) {
	s, all := withTen(t, "")
	all[0].stop()
	all[1].status.Store(500)
	s.spread(300)
	counts := s.spread(90)
	assert.Len(t, counts, 9)
	assert.Equal(t, 10, counts["error: 500 i1"], "the application's own errors eject nothing")
	assert.Equal(t, "the proxy a has ejected it for failing requests", s.endpoint("i0").Reason)
	assert.Equal(t, []bool{false, true}, []bool{*s.endpoint("i1").Answering, *s.endpoint("i2").Answering})
}
