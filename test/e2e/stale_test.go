package e2e

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func port(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// nameServer is a simulated source on $dns, for the faults that a real one does not show on demand.
type nameServer struct {
	addresses       atomic.Pointer[[]string]
	silent, failing atomic.Bool
}

func (n *nameServer) set(addresses ...string) { n.addresses.Store(&addresses) }

func (s *site) nameServer() *nameServer {
	n := &nameServer{}
	conn, err := net.ListenPacket("udp", s.address("dns"))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	go func() {
		_ = dns.ActivateAndServe(nil, conn, dns.HandlerFunc(func(w dns.ResponseWriter, question *dns.Msg) {
			reply, q := new(dns.Msg).SetReply(question), question.Question[0]
			for _, address := range *n.addresses.Load() {
				if q.Qtype == dns.TypeA {
					reply.Answer = append(reply.Answer, &dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 1}, A: net.ParseIP(address)})
				}
			}
			if n.failing.Load() {
				reply.Rcode, reply.Answer = dns.RcodeServerFailure, nil
			}
			if !n.silent.Load() {
				_ = w.WriteMsg(reply)
			}
		}))
	}()
	return n
}

func TestFieldASourceThatRestartsKeepsItsLastGoodSet(t *testing.T) {
	s := newSite(t)
	source := s.nameServer()
	source.set("127.0.0.1")
	s.serve(from("dns: app.test:"+port(s.address("blue")), "static: [$green]"), "--dns $dns --doubt-empty 5s")
	s.fleet("a")
	check := s.load("http://$main/", nil)
	staleBy := func(cause string) {
		eventually(t, "it is stale: "+cause, func() bool { return strings.Contains(s.side("blue").Stale, cause) })
	}

	source.set()
	staleBy("suddenly lists 0 of its 1")
	since := *s.side("blue").StaleSince
	source.failing.Store(true)
	staleBy("SERVFAIL")
	pastGracePeriod := since.Add(6 * time.Second)
	never(t, func() bool { return !s.endpoint("blue").Stale }, time.Until(pastGracePeriod), 200*time.Millisecond, "the source still fails")
	assert.True(t, s.endpoint("blue").Stale)
	assert.Regexp(t, `blue of book is stale, for \d+s now: look up A app.test.: .* answered SERVFAIL`, s.run(0, "endpoints"))

	source.silent.Store(true)
	s.ok(switchTo("green"))
	s.ok("POST /rollback?wait=verified")
	check()

	source.silent.Store(false)
	source.failing.Store(false)
	s.awaitAnswers("error: 503 no healthy upstream")
	assert.Empty(t, s.side("blue").Stale)
}
