//go:build integrations

package e2e

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hosts starts a backend on each IP, all on one port, which it returns. Each answers with its IP.
func (s *site) hosts(ips ...string) string {
	shared := port(s.address("hosts"))
	for _, ip := range ips {
		s.addresses.Store(ip, net.JoinHostPort(ip, shared))
		s.backend(ip, nil)
	}
	return shared
}

// outlives kills a source's server, and checks that the traffic goes on to these instances, over a restart of ours too.
func (s *site) outlives(server *process, flags string, instances ...string) {
	check := s.load("http://$main/", nil)
	server.kill()
	eventually(s.t, "blue is stale", func() bool { return s.side("blue").StaleSince != nil })
	s.t.Log("stale:", s.side("blue").Stale)
	s.awaitAnswers(instances...)
	s.server.stop(s.t)
	s.serve("", flags)
	s.awaitSync("a")
	s.awaitAnswers(instances...)
	check()
}

func (s *site) dnsmasq(records string) *process { return s.dnsmasqWithTTL(records, 1) }

func (s *site) dnsmasqWithTTL(records string, ttl int) *process {
	s.write("dnsmasq.conf", s.expand(records))
	return s.tool("dnsmasq", "--no-daemon --port="+port(s.address("dns"))+" --listen-address=127.0.0.1 --bind-interfaces --no-resolv --no-hosts"+
		" --addn-hosts="+s.dir+"/hosts --conf-file=dnsmasq.conf --local=/test/ --pid-file= --local-ttl="+fmt.Sprint(ttl))
}

func TestIntegrationDNSAddresses(t *testing.T) {
	s := newSite(t)
	shared := s.hosts("127.0.0.2", "127.0.0.3", "::1")
	many := ""
	for i := range 200 {
		many += fmt.Sprintf("127.0.1.%d many.test\n", i+1)
	}
	s.write("hosts", "127.0.0.2 app.test\n"+many)
	server := s.dnsmasq("")
	s.serve(from("dns: app.test:"+shared, "dns: many.test:9"), "--dns $dns")
	e := s.fleet("a")[0]
	s.awaitAnswers("127.0.0.2")
	eventually(t, "Envoy has an answer that UDP cannot hold", func() bool { return e.stat("cluster.book_green.membership_total") == 200 })

	for _, ips := range [][]string{{"::1"}, {"127.0.0.2", "127.0.0.3"}} {
		s.write("hosts", strings.Join(ips, " app.test\n")+" app.test\n"+many)
		server.signal(syscall.SIGHUP)
		s.awaitAnswers(ips...)
	}
	s.outlives(server, "--dns $dns", "127.0.0.2", "127.0.0.3")
}

func TestIntegrationDNSServiceRecords(t *testing.T) {
	s := newSite(t)
	s.instances(3)
	s.write("hosts", "127.0.0.1 host.test\n")
	record := func(instance string, priority, weight int) string {
		return fmt.Sprintf("srv-host=_web._tcp.test,host.test,%s,%d,%d\n", port(s.address(instance)), priority, weight)
	}
	server := s.dnsmasq(record("i0", 1, 30) + record("i1", 1, 10) + record("i2", 2, 10))
	s.serve(from("srv: _web._tcp.test", "static: [$green]"), "--dns $dns")
	s.fleet("a")
	s.awaitAnswers("i0", "i1")
	assert.InDelta(t, 300, s.spread(400)["i0"], 4)

	server.kill()
	server = s.dnsmasq(record("i2", 2, 10))
	s.awaitAnswers("i2")
	s.outlives(server, "--dns $dns", "i2")
}

// Docker's resolver gives a TTL of 600, and the IP of a container that is recreated may go to any other.
func TestIntegrationDNSFollowsARecreatedBackend(t *testing.T) {
	for name, edition := range map[string]string{"without a trial": "", "with a trial": "edition: 2"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			shared := s.hosts("127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.5", "127.0.0.6")
			s.write("hosts", "")
			server := s.dnsmasqWithTTL("", 600)
			server.awaitOutput(t, "started")
			place := func(blue, green string) {
				s.write("hosts", blue+" blue.test\n"+green+" green.test\n")
				server.signal(syscall.SIGHUP)
				eventually(t, "dnsmasq has read its hosts", func() bool { return s.resolve("blue.test.") == blue && s.resolve("green.test.") == green })
			}
			place("127.0.0.2", "127.0.0.3")
			s.serve(edition+from("dns: blue.test:"+shared, "dns: green.test:"+shared)+checked("path: /"), "--dns $dns")
			s.fleet("a")
			s.awaitReady("green", 1)

			place("127.0.0.2", "127.0.0.4")
			s.run(0, "switch green")
			require.Equal(t, map[string]int{"127.0.0.4": 20}, s.spread(20))

			place("127.0.0.5", "127.0.0.4")
			s.run(0, "rollback")
			require.Equal(t, map[string]int{"127.0.0.5": 20}, s.spread(20))

			place("127.0.0.6", "127.0.0.4") // No release asks for this one.
			s.awaitAnswers("127.0.0.6")

			server.kill()
			assert.Contains(t, s.run(3, "switch green"), "green of book may have other addresses by now")
			assert.Equal(t, map[string]int{"127.0.0.6": 20}, s.spread(20))
		})
	}
}

// resolve returns the first address that $dns gives for a name, or "".
func (s *site) resolve(name string) string {
	reply, err := dns.Exchange(new(dns.Msg).SetQuestion(name, dns.TypeA), s.address("dns"))
	if err != nil || len(reply.Answer) == 0 {
		return ""
	}
	return dns.Field(reply.Answer[0], 1)
}
