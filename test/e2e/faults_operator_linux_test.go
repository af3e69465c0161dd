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

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

// maxCheckAge is how old a check may be that "can roll back" rests on.
const maxCheckAge = 10 * time.Second

// testimony is what the server said about the service "shop", and what its users saw.
type testimony struct {
	mu       sync.Mutex
	trials   []release.Trial // Of refusals. The stored history has the others.
	receipts []receiptClaim
	drains   []drainClaim
	wayBacks []wayBackClaim
	failures []failedRequest
}

type receiptClaim struct {
	release.Release
	seen time.Time
}

// drainClaim is a drain that succeeded.
type drainClaim struct {
	side  string
	asked span
}

// wayBackClaim is a reply that had rollback_checked.
type wayBackClaim struct {
	side  string
	can   bool
	asked span
}

type failedRequest struct {
	proxy, got string
	sent       span
}

func (f failedRequest) String() string {
	return fmt.Sprintf("a request through %s failed %s (%s)", f.proxy, f.sent, f.got)
}

func (t *testimony) add(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

// operator releases the service "shop" again and again, and acts on the server's word.
// It also sets traps: it asks for each kind of claim at a time when that claim would be false.
type operator struct {
	*world
	ctx    context.Context
	random *rand.Rand

	faultsOver atomic.Bool
	seen       coverage
	lastAnswer string
}

// coverage says what the checks have to judge so far. The operator goes on until they have everything.
type coverage struct {
	// The server has answered each trap, rightly or not.
	trialTrap, verifiedTrap, drainTrap, wayBackTrap bool
	// It has made the claims that a round can end without.
	passedTrial, canRollBack bool
}

func (c coverage) isComplete() bool {
	return c.trialTrap && c.verifiedTrap && c.drainTrap && c.wayBackTrap && c.passedTrial && c.canRollBack
}

// startOperator starts the operator and the users of "shop". Finish waits until its [coverage] is complete.
func (w *world) startOperator() (finish func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	o := &operator{world: w, ctx: ctx, random: rand.New(rand.NewPCG(w.seed, 100))}
	var running sync.WaitGroup
	w.t.Cleanup(func() { cancel(); running.Wait() })

	for i, proxy := range faultProxies {
		running.Go(func() { w.shop(ctx, proxy, 0) })
		running.Go(func() { w.shop(ctx, proxy, time.Duration(2+i)*time.Second) })
	}
	running.Go(func() {
		defer cancel()
		for n := 0; o.goesOn(); n++ {
			o.deploy(side(n), side(n+1))
		}
	})

	return func() {
		o.faultsOver.Store(true)
		timer := time.AfterFunc(patience, cancel)
		defer timer.Stop()
		running.Wait()
		assert.True(w.t, o.seen.isComplete(), "SEED=%d: with every fault mended, the checks still lack a claim to judge: %+v; the last answer: %s",
			w.seed, o.seen, o.lastAnswer)
	}
}

func (o *operator) goesOn() bool {
	isDone := o.faultsOver.Load() && o.seen.isComplete()
	return !isDone && o.ctx.Err() == nil
}

// repeat takes a step until it succeeds. It returns false if the run ends first, or if the limit has passed.
func (o *operator) repeat(limit time.Duration, step func() bool) bool {
	for end := time.Now().Add(limit); o.goesOn() && time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		if step() {
			return true
		}
	}
	return false
}

// The limits for a step that the next ones need, and for one that a later round can make up for.
const (
	required = time.Hour
	optional = 3 * time.Second
)

// deploy is one round: it moves the users, stops the old side, and starts that again.
func (o *operator) deploy(live, old string) {
	if !o.repeat(required, func() bool { return o.moveAndDrain(live, old) }) {
		return
	}
	start := o.truth.damage(stopped, o.truth.sides[old]...)
	stoppedAt := time.Now()

	o.trapVerified(live)
	if !o.seen.wayBackTrap || o.random.IntN(3) == 0 {
		o.trapWayBack(old, stoppedAt)
	}

	start()
	if o.repeat(optional, func() bool { return o.readWayBack(old).can }) {
		o.seen.canRollBack = true
	}
	o.trapTrial(old)
}

// moveAndDrain asks for the drain at once, while the switch is not proven and slow requests are open.
func (o *operator) moveAndDrain(live, old string) bool {
	if o.switchShop(live, noWait).ID == "" {
		return false
	}

	start := time.Now()
	var drain api.Drain
	if !o.read("/services/shop/drain?timeout=8s&backend="+old, &drain) || !drain.Drained {
		return false
	}
	claim := drainClaim{old, since(start)}
	o.said.add(func() { o.said.drains = append(o.said.drains, claim) })
	if o.truth.userAt(old, claim.asked) != nil {
		o.seen.drainTrap = true
	}
	return true
}

// trapVerified repeats the switch to the live side, which has no trial, while one instance is broken.
func (o *operator) trapVerified(live string) {
	prove := func() release.Status { return o.switchShop(live, "wait=verified&timeout=4s").Status }
	mend := o.breakOne(live)
	hasVerdict := func() bool {
		status := prove()
		return status == release.Failed || status.Succeeded()
	}
	if o.repeat(optional, hasVerdict) {
		o.seen.verifiedTrap = true
	}

	mend()
	o.repeat(required, func() bool { return prove().Succeeded() })
}

// trapWayBack leaves a side stopped until no check from before can count.
func (o *operator) trapWayBack(old string, stoppedAt time.Time) {
	tooOld := stoppedAt.Add(maxCheckAge)
	if o.repeat(time.Until(tooOld)+optional, func() bool { return o.readWayBack(old).asked.from.After(tooOld) }) {
		o.seen.wayBackTrap = true
	}
}

// trapTrial switches to a side that has no users, while one instance is broken.
func (o *operator) trapTrial(idle string) {
	mend := o.breakOne(idle)
	defer mend()
	o.repeat(optional, func() bool {
		a := o.switchShop(idle, noWait)
		wasTried := len(a.Trials) > 0 && a.Trials[0].Outcome != release.NotTried
		o.seen.trialTrap = o.seen.trialTrap || wasTried || a.problem.Trial != nil
		return a.ID != "" || a.problem.Trial != nil
	})
}

func (o *operator) breakOne(side string) (mend func()) {
	return o.truth.damage(defects[o.random.IntN(len(defects))], o.truth.sides[side][o.random.IntN(instancesPerSide)])
}

func (o *operator) anySite() *site { return o.replicas[o.random.IntN(len(o.replicas))].site }

func (o *operator) switchShop(side, query string) answer {
	a := o.release(o.anySite(), order{shop: true, backend: side, query: query})
	o.lastAnswer = a.body
	if len(a.Trials) > 0 && a.Trials[0].Outcome == release.TrialPassed {
		o.seen.passedTrial = true
	}
	o.said.add(func() {
		if a.problem.Trial != nil {
			o.said.trials = append(o.said.trials, *a.problem.Trial)
		}
		if a.ID != "" {
			o.said.receipts = append(o.said.receipts, receiptClaim{a.Release, time.Now()})
		}
	})
	return a
}

// readWayBack returns the zero claim unless the reply rests on a check of the side.
// Half of its queries make the server check now, and the others rely on the checks in the background.
func (o *operator) readWayBack(side string) wayBackClaim {
	start := time.Now()
	var service api.Service
	query := fmt.Sprint("/service?service=shop&skip_check=", o.random.IntN(2) == 0)
	if !o.read(query, &service) || !service.RollbackChecked || service.RollbackTo != side {
		return wayBackClaim{}
	}

	claim := wayBackClaim{side, service.CanRollBack, since(start)}
	o.said.add(func() { o.said.wayBacks = append(o.said.wayBacks, claim) })
	return claim
}

func (o *operator) read(path string, into any) bool {
	a, _ := withTimeout(o.anySite(), shopTimeout).try("GET "+path, "")
	o.lastAnswer = a.body
	return a.status == http.StatusOK && json.Unmarshal([]byte(a.body), into) == nil
}

// shop is a user of that service, each of whose requests takes some time. It records those that fail through a sound proxy.
func (w *world) shop(ctx context.Context, proxy string, take time.Duration) {
	v := w.visitor(nil)
	defer v.CloseIdleConnections()
	for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
		start := time.Now()
		before := w.outageOf(proxy)
		wasSound := before == nil || before.over.Load()
		got := v.visitUntil(ctx, fmt.Sprintf("http://$port_%s/shop?take=%s", proxy, take), "From", "user")
		w.requests.Add(1)

		stayedSound := wasSound && w.outageOf(proxy) == before
		if strings.HasPrefix(got, "error") && stayedSound && ctx.Err() == nil {
			w.said.add(func() { w.said.failures = append(w.said.failures, failedRequest{proxy, got, since(start)}) })
		}
	}
}
