//go:build integrations

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// consul starts an agent whose service web has an instance on each IP. Its DNS is at $consul.
func (s *site) consul(servicePort string, ips []string) {
	var services []string
	for _, ip := range ips {
		services = append(services, fmt.Sprintf(`{"id": %q, "name": "web", "address": %[1]q, "port": %s}`, ip, servicePort))
	}
	ports := fmt.Sprintf(`{"dns": %s, "server": %s, "serf_lan": %s, "serf_wan": -1, "http": -1, "grpc": -1}`,
		port(s.address("consul")), port(s.address("consul_rpc")), port(s.address("consul_serf")))
	s.write("consul.json", fmt.Sprintf(`{"disable_update_check": true, "ports": %s, "services": [%s]}`, ports, strings.Join(services, ", ")))
	agent := s.tool("consul", "agent -dev -node test -bind 127.0.0.1 -client 127.0.0.1 -config-file consul.json")
	eventually(s.t, "Consul has its services", func() bool { return strings.Count(agent.output(), "Synced service") >= len(ips) })
}

// udpLink passes DNS queries on, and takes no TCP.
func (s *site) udpLink(from, to string) {
	conn, err := net.ListenPacket("udp", s.address(from))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	server := &dns.Server{PacketConn: conn, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		if reply, err := dns.Exchange(query, s.address(to)); err == nil {
			_ = w.WriteMsg(reply)
		}
	})}
	go func() { _ = server.ActivateAndServe() }()
}

func TestIntegrationConsulGivesAllItsInstances(t *testing.T) {
	for _, server := range []string{"consul", "udp_only"} {
		t.Run(server, func(t *testing.T) {
			s := newSite(t)
			var ips []string
			for i := range 10 {
				ips = append(ips, fmt.Sprint("127.0.0.", i+2))
			}
			shared := s.hosts(ips...)
			s.consul(shared, ips)
			s.udpLink("udp_only", "consul")

			plain, err := dns.Exchange(new(dns.Msg).SetQuestion("web.service.consul.", dns.TypeA), s.address(server))
			require.NoError(t, err)
			require.Len(t, plain.Answer, 3, "Consul cuts a plain answer")
			require.False(t, plain.Truncated, "and does not say so")

			s.serve(from("dns: web.service.consul:"+shared, "srv: web.service.consul"), "--dns $"+server)
			s.fleet("a")
			for _, backend := range []string{"blue", "green"} {
				eventually(t, backend+" has an answer", func() bool { return s.side(backend).Instances > 0 })
				require.Equal(t, 10, s.side(backend).Instances, backend)
			}
			s.awaitAnswers(ips...)
			assert.Contains(t, s.run(0, "switch green"), "verified")
			s.awaitAnswers(ips...)
		})
	}
}
