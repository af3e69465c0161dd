package dns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/miekg/dns"
)

const (
	queryTimeout = 2 * time.Second
	// avoidFor is how long a timeout is remembered, so that not every query has to wait for it.
	avoidFor = 30 * time.Second
)

// client gets whole answers from DNS servers. It is not safe for concurrent use.
//
// A server may cut a UDP answer and not set the TC bit. Consul gives three records to a query without EDNS, and otherwise
// as many as fit the size that the query names, which a forwarder on the way may lower. So a query names the largest size,
// and an answer with several records is fetched again over TCP.
type client struct {
	timeout     time.Duration
	silentAt    map[string]time.Time // By server: when it last gave no reply at all.
	tcpSilentAt map[string]time.Time // By server: when it last gave no reply over TCP.
	cutOverUDP  map[query]bool       // The queries to which TCP last gave more records than UDP.
}

type query struct {
	server string
	name   string
	kind   uint16
}

func newClient() *client {
	return &client{timeout: queryTimeout, silentAt: map[string]time.Time{}, tcpSilentAt: map[string]time.Time{}, cutOverUDP: map[query]bool{}}
}

// ask returns the answer of the first server that gives one, or else the last server's error.
func (c *client) ask(ctx context.Context, servers []string, name string, kind uint16) ([]dns.RR, error) {
	lastErr := errors.New("/etc/resolv.conf names no server")
	for _, server := range c.silentLast(servers) {
		reply, err := c.wholeReply(ctx, query{server, name, kind})
		if err == nil {
			return reply.Answer, nil
		}
		if isTimeout(err) {
			c.silentAt[server] = time.Now()
		}
		lastErr = err
	}
	return nil, lastErr
}

func (c *client) silentLast(servers []string) []string {
	var answering, silent []string
	for _, server := range servers {
		if time.Since(c.silentAt[server]) < avoidFor {
			silent = append(silent, server)
		} else {
			answering = append(answering, server)
		}
	}
	return slices.Concat(answering, silent)
}

// wholeReply asks one server over UDP, and over TCP too if that reply may lack records.
func (c *client) wholeReply(ctx context.Context, q query) (*dns.Msg, error) {
	overUDP, err := c.exchange(ctx, "udp", q)
	switch {
	case overUDP != nil && overUDP.Truncated:
		return c.exchange(ctx, "tcp", q)
	case isTimeout(err): // A large reply travels in fragments, which some networks drop.
		if overTCP, tcpErr := c.exchange(ctx, "tcp", q); tcpErr == nil {
			return overTCP, nil
		}
		return nil, err
	case err != nil:
		return nil, err
	case count(overUDP, q.kind) <= 1:
		return overUDP, nil
	}
	return c.confirmOverTCP(ctx, q, overUDP)
}

// confirmOverTCP returns the reply over TCP. If there is none, the reply over UDP will do, unless this server is known to cut it.
func (c *client) confirmOverTCP(ctx context.Context, q query, overUDP *dns.Msg) (*dns.Msg, error) {
	if !c.cutOverUDP[q] && time.Since(c.tcpSilentAt[q.server]) < avoidFor {
		return overUDP, nil
	}

	overTCP, err := c.exchange(ctx, "tcp", q)
	switch {
	case err == nil && count(overTCP, q.kind) > count(overUDP, q.kind):
		c.cutOverUDP[q] = true
		return overTCP, nil
	case err == nil:
		delete(c.cutOverUDP, q)
		return overTCP, nil
	case c.cutOverUDP[q]:
		return nil, fmt.Errorf("%s cuts this answer over UDP, and TCP failed: %w", q.server, err)
	case isTimeout(err):
		c.tcpSilentAt[q.server] = time.Now()
	}
	return overUDP, nil
}

// exchange sends one query. A reply that is neither an answer nor "no such name" comes with an error.
func (c *client) exchange(ctx context.Context, network string, q query) (*dns.Msg, error) {
	transport := dns.Client{Net: network, Timeout: c.timeout}
	question := new(dns.Msg).SetQuestion(q.name, q.kind)
	if network == "udp" {
		question.SetEdns0(dns.MaxMsgSize, false)
	}

	reply, _, err := transport.ExchangeContext(ctx, question, q.server)
	if err == nil && question.IsEdns0() != nil && mayLackEDNS(reply) {
		reply, _, err = transport.ExchangeContext(ctx, new(dns.Msg).SetQuestion(q.name, q.kind), q.server)
	}
	if err == nil && reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		err = fmt.Errorf("%s answered %s", q.server, dns.RcodeToString[reply.Rcode])
	}
	return reply, err
}

func mayLackEDNS(reply *dns.Msg) bool {
	return reply.Rcode == dns.RcodeFormatError || reply.Rcode == dns.RcodeNotImplemented
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// count returns how many records of a kind a reply has. Aliases do not count.
func count(reply *dns.Msg, kind uint16) int {
	records := 0
	for _, record := range reply.Answer {
		if record.Header().Rrtype == kind {
			records++
		}
	}
	return records
}
