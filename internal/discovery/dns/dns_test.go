package dns

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
)

// behaviour is how a simulated server answers a query: with some records, or with one of the constants.
type behaviour func(query *dns.Msg) int

const (
	silence = -iota - 1
	formatError
	refusal
	truncated
)

func always(outcome int) behaviour { return func(*dns.Msg) int { return outcome } }

func byEDNS(with, without int) behaviour {
	return func(query *dns.Msg) int {
		if query.IsEdns0() != nil {
			return with
		}
		return without
	}
}

func (b behaviour) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	outcome := b(query)
	switch outcome {
	case silence:
		return
	case formatError:
		reply.Rcode = dns.RcodeFormatError
	case refusal:
		reply.Rcode = dns.RcodeRefused
	case truncated:
		reply.Truncated = true
	}
	for i := range outcome {
		record, _ := dns.NewRR(fmt.Sprintf("web.test. 600 A 10.0.0.%d", i+1))
		reply.Answer = append(reply.Answer, record)
	}
	_ = w.WriteMsg(reply)
}

// serve starts a server, and returns its address. If overTCP is nil, it takes no TCP.
func serve(t *testing.T, overUDP, overTCP behaviour) string {
	t.Helper()
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		conn, err := net.ListenPacket("udp", listener.Addr().String())
		if err != nil {
			continue // That port is taken for UDP.
		}
		t.Cleanup(func() { _ = conn.Close() })

		go func() { _ = (&dns.Server{PacketConn: conn, Handler: overUDP}).ActivateAndServe() }()
		if overTCP == nil {
			require.NoError(t, listener.Close())
		} else {
			go func() { _ = (&dns.Server{Listener: listener, Handler: overTCP}).ActivateAndServe() }()
		}
		return conn.LocalAddr().String()
	}
}

func impatientClient() *client {
	c := newClient()
	c.timeout = 400 * time.Millisecond
	return c
}

func TestAnAnswerIsWhole(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]struct{ udp, tcp behaviour }{
		"cut without EDNS, and no TCP": {byEDNS(10, 3), nil},
		"cut by a forwarder":           {always(3), always(10)},
		"marked as truncated":          {always(truncated), always(10)},
		"no EDNS":                      {byEDNS(formatError, 10), nil},
		"TCP is refused":               {always(10), always(refusal)},
		"TCP is silent":                {always(10), always(silence)},
		"the UDP reply is lost":        {always(silence), always(10)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			records, err := impatientClient().ask(t.Context(), []string{serve(t, server.udp, server.tcp)}, "web.test.", dns.TypeA)
			require.NoError(t, err)
			assert.Len(t, records, 10)
		})
	}
}

func TestAnAnswerThatIsKnownToBeCutIsAnError(t *testing.T) {
	t.Parallel()
	c := newClient()
	_, err := c.ask(t.Context(), []string{serve(t, always(truncated), nil)}, "web.test.", dns.TypeA)
	require.Error(t, err)

	var overTCP atomic.Int32
	servers := []string{serve(t, always(3), func(*dns.Msg) int { return int(overTCP.Load()) })}
	overTCP.Store(10)
	_, err = c.ask(t.Context(), servers, "web.test.", dns.TypeA)
	require.NoError(t, err)
	overTCP.Store(refusal)
	_, err = c.ask(t.Context(), servers, "web.test.", dns.TypeA)
	assert.ErrorContains(t, err, "cuts this answer over UDP")
}

func TestOnlyOneQueryWaitsForATimeout(t *testing.T) {
	t.Parallel()
	var unanswered atomic.Int32
	silent := func(*dns.Msg) int {
		unanswered.Add(1)
		return silence
	}
	servers := []string{serve(t, silent, nil), serve(t, always(10), silent)}
	c := impatientClient()
	for range 3 {
		records, err := c.ask(t.Context(), servers, "web.test.", dns.TypeA)
		require.NoError(t, err)
		assert.Len(t, records, 10)
	}
	assert.EqualValues(t, 2, unanswered.Load(), "one over UDP to the first server, and one over TCP to the second")
}

func TestALongTTLIsCutToSeconds(t *testing.T) {
	t.Parallel()
	lookup := Source{Servers: []string{serve(t, always(1), nil)}}.NewLookup(spec.Backend{DNS: "web.test:80"})
	instances, askAgainIn, err := lookup(t.Context())
	require.NoError(t, err)
	assert.Len(t, instances, 1)
	assert.Equal(t, 5*time.Second, askAgainIn)
}
