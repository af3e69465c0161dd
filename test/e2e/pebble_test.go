package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

// acmeSettings is the top-level key for [site.pebble].
const acmeSettings = `
acme: {email: ops@example.test, agree_tos: true, directory: "https://$pebble/dir", ca: pebble-ca.crt}`

// pebble is Let's Encrypt's test CA. It checks each name on the port of $plain.
type pebble struct {
	*process
	site      *site
	roots     *x509.CertPool
	elsewhere sync.Map // The names that point at an address where nothing listens.
}

// pebble starts a CA whose certificates last for a lifetime. After it has issued one, clients wait for issueDelay until they ask for it.
func (s *site) pebble(lifetime, issueDelay time.Duration) *pebble {
	own := certstest.NewCA(s.t)
	s.write("pebble-ca.crt", own.CertPEM)
	s.install("pebble", own.Issue(s.t, "pebble.test"))
	_, port, _ := net.SplitHostPort(s.address("plain"))
	s.write("pebble.json", s.expand(fmt.Sprintf(`{"pebble": {"listenAddress": "$pebble", "managementListenAddress": "$pebble_admin",
		"certificate": "pebble.crt", "privateKey": "pebble.key", "httpPort": %s, "keyAlgorithm": "ecdsa", "retryAfter": {"authz": 1, "order": %d},
		"profiles": {"default": {"validityPeriod": %d}}}}`, port, int(issueDelay.Seconds()), int(lifetime.Seconds()))))

	p := &pebble{site: s, roots: x509.NewCertPool()}
	p.serveDNS()
	p.process = s.tool("pebble", "-config pebble.json -dnsserver $pebble_dns", "PEBBLE_VA_NOSLEEP=1", "PEBBLE_AUTHZREUSE=0")
	p.awaitOutput(s.t, "ACME directory available")

	admin := s.visitor(own.Trusted())
	eventually(s.t, "Pebble gives its root", func() bool {
		return p.roots.AppendCertsFromPEM([]byte(admin.visit("https://$pebble_admin/roots/0")))
	})
	return p
}

func (p *pebble) serveDNS() {
	listener, err := net.Listen("tcp", p.site.address("pebble_dns"))
	require.NoError(p.site.t, err)
	p.site.t.Cleanup(func() { _ = listener.Close() })

	answer := func(w dns.ResponseWriter, query *dns.Msg) {
		reply, question := new(dns.Msg).SetReply(query), query.Question[0]
		address := net.IPv4(127, 0, 0, 1)
		if _, isElsewhere := p.elsewhere.Load(strings.TrimSuffix(question.Name, ".")); isElsewhere {
			address = net.IPv4(127, 0, 0, 2)
		}
		if question.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: address}}
		}
		_ = w.WriteMsg(reply)
	}
	go func() { _ = dns.ActivateAndServe(listener, nil, dns.HandlerFunc(answer)) }()
}

func (p *pebble) count(text string) int { return strings.Count(p.output(), text) }
func (p *pebble) orders() int           { return p.count("Added order") }
func (p *pebble) issued() int           { return p.count("Issued certificate") }

// handshake connects to the listener main as a client that trusts only this CA, and returns the certificate's serial number.
func (p *pebble) handshake(host string) (string, error) {
	conn, err := tls.Dial("tcp", p.site.address("main"), &tls.Config{ServerName: host, RootCAs: p.roots})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].SerialNumber.String(), nil
}

// awaitTrusted waits until a host is served with a certificate of this CA, and returns its serial number.
func (p *pebble) awaitTrusted(host string) (serial string) {
	p.site.t.Helper()
	eventually(p.site.t, host+" is trusted", func() bool {
		serial, _ = p.handshake(host)
		return serial != ""
	})
	return serial
}
