package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/api"
)

// history is what the clients did and saw during the faults.
type history struct {
	seed  uint64
	wire  wire
	quiet sync.RWMutex // The clients hold it for reading while they make a release.

	numbers, requests atomic.Int64
	down              sync.Map // By proxy: its *outage.

	mu      sync.Mutex
	calls   []call
	lost    []string // Requests that failed.
	unacked []string // Claims of an ACK that was not on the wire.
}

// order is a switch, an apply (no backend) or a read.
type order struct {
	read         bool
	shop         bool // The switch is of "shop", and not of "book".
	backend      string
	ifGeneration uint64
	query        string
	reason       string // Unique, so that the stored history shows whether it happened.
}

type call struct {
	order
	start, end time.Time
	outcome    outcome
	generation uint64
	id, live   string
}

type outcome int

const (
	made    outcome = iota // Or read.
	stale                  // By if_generation.
	refused                // The server said that nothing changed.
	unknown
)

// timed returns the site with a client that gives up on a server that hangs.
func timed(s *site) *site { return withTimeout(s, 3*time.Second) }

// shopTimeout outlasts a trial through a proxy that hangs, and the operator's wait for a drain.
const shopTimeout = 10 * time.Second

func withTimeout(s *site, timeout time.Duration) *site {
	s = new(*s)
	s.client = &http.Client{Transport: s.client.Transport, Timeout: timeout}
	return s
}

// release makes and records one order. While the outcome is unknown, it repeats the call on the further sites.
func (h *history) release(s *site, o order, further ...*site) (a answer) {
	number := h.numbers.Add(1)
	o.reason = fmt.Sprint("call-", number)
	line, body := "POST /switch?service=book&backend="+o.backend, ""
	limited := timed
	if o.shop {
		line = "POST /switch?service=shop&backend=" + o.backend
		limited = func(s *site) *site { return withTimeout(s, shopTimeout) }
	}
	if o.backend == "" { // Every other one adds a service, and the next retires its clusters.
		line, body = "PUT /config?prune=true", faultConfig+fmt.Sprintf("    timeout: %ds\n", 100+number)
		if number%2 == 0 {
			body += "  extra: {prefix: /extra, initial: blue, backends: {blue: {static: [$blue]}, green: {static: [$green]}}}\n"
		}
	}
	if line += "&on_failure=hold&reason=" + o.reason + "&" + o.query; o.ifGeneration > 0 {
		line += fmt.Sprint("&if_generation=", o.ifGeneration)
	}
	c := call{order: o, start: time.Now(), outcome: refused}
	for _, s := range append([]*site{s}, further...) {
		var err error
		switch a, err = limited(s).try(line, s.expand(body), "Idempotency-Key", o.reason); {
		case err == nil && a.ID != "":
			c.outcome, c.generation, c.id = made, a.Generation, a.ID
		case a.status == http.StatusPreconditionFailed && c.outcome != unknown:
			c.outcome = stale
		case err != nil && !strings.Contains(err.Error(), "connection refused"), a.problem.Code == api.OutcomeUnknown:
			c.outcome = unknown
		}
		if c.outcome != unknown {
			break
		}
	}
	var unacked []string
	for _, proxy := range faultProxies {
		if has := h.wire.acked(proxy); a.status == http.StatusOK && strings.Contains(o.query, "wait=") && has < a.Generation {
			unacked = append(unacked, fmt.Sprintf("%s was answered as acked while %s had said no more than v%d", a.Version, proxy, has))
		}
	}
	h.record(c, func() { h.unacked = append(h.unacked, unacked...) })
	return a
}

func (h *history) record(c call, also func()) {
	c.end = time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, c)
	also()
}

// look reads the newest generation. A reply that says that it may be stale promises nothing.
func (h *history) look(s *site) uint64 {
	c, status := call{order: order{read: true}, start: time.Now()}, api.Status{}
	a, _ := timed(s).try("GET /status", "")
	if a.status != http.StatusOK || json.Unmarshal([]byte(a.body), &status) != nil || status.Problem != "" {
		return 0
	}
	c.generation, c.live = status.Latest.Generation, status.Services[0].Live
	h.record(c, func() {})
	return c.generation
}

// startClients switches, applies, reads, registers and sends traffic, until the function that it returns is called.
func (h *history) startClients(c *cluster) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var clients sync.WaitGroup
	stop = func() { cancel(); clients.Wait() }
	c.t.Cleanup(stop)
	for n := range uint64(3) {
		random := rand.New(rand.NewPCG(h.seed, n))
		pick := func() *site { return c.replicas[random.IntN(len(c.replicas))].site }
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond) {
				h.quiet.RLock()
				switch o := (order{backend: side(random.IntN(2))}); random.IntN(8) {
				case 0:
					h.release(pick(), order{}, pick())
				case 1:
					o.ifGeneration = h.look(pick())
					h.release(pick(), o)
				case 2, 3:
					o.query = "wait=acked&timeout=1s"
					h.release(pick(), o, pick(), pick())
				case 4:
					h.release(pick(), o)
				case 5:
					h.look(pick())
				default:
					_, _ = timed(pick()).try([]string{"DELETE /registry/web/x", "PUT /registry/web/x?ttl=2s&address=" + c.address("blue")}[random.IntN(2)], "")
				}
				h.quiet.RUnlock()
			}
		})
	}
	for _, proxy := range faultProxies {
		clients.Go(func() { h.visit(ctx, c.site, proxy) })
	}
	return stop
}

// outage is a fault of a proxy itself. It ends with the first answer after it is mended.
type outage struct{ mended, over atomic.Bool }

func (h *history) excuse(proxy string) (mended func()) {
	o := &outage{}
	h.down.Store(proxy, o)
	return func() { o.mended.Store(true) }
}

// outageOf returns a proxy's last outage, or nil.
func (h *history) outageOf(proxy string) *outage {
	value, _ := h.down.Load(proxy)
	last, _ := value.(*outage)
	return last
}

func (h *history) visit(ctx context.Context, s *site, proxy string) {
	v := s.visitor(nil)
	defer v.CloseIdleConnections()
	for n := 0; ctx.Err() == nil; n++ {
		before := h.outageOf(proxy)
		mended := before != nil && before.mended.Load()
		got := v.visitUntil(ctx, "http://$port_"+proxy+[]string{"/", "/pool"}[n%2])
		switch o, failed := h.outageOf(proxy), strings.HasPrefix(got, "error"); {
		case !failed && mended:
			before.over.Store(true)
		case failed && ctx.Err() == nil && (o == nil || o.over.Load()):
			h.mu.Lock()
			h.lost = append(h.lost, fmt.Sprintf("through %s at %s: %s", proxy, time.Now().Format(time.TimeOnly), got))
			h.mu.Unlock()
		}
		h.requests.Add(1)
		time.Sleep(10 * time.Millisecond)
	}
}
