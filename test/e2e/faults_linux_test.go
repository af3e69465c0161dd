package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"
)

var faults = flag.Int("faults", 8, "how many faults the replicas get; the single server gets a quarter as many, and at least 4")

const faultLease = 2 * time.Second

// allPorts names the links that the servers ask the proxies through.
const allPorts = "the servers and every admin and traffic port"

var faultProxies = []string{"a", "b", "c"}

// faultConfig gives each proxy a port of its own, so that a lost request names its proxy.
// The server reaches those ports and the admins through links that can fail.
// The clients race to release "book", with no trial to slow them. The [operator] releases "shop".
const faultConfig = `
edition: 2
listeners:
  - {name: a, address: $port_a, groups: [a]}
  - {name: b, address: $port_b, groups: [b]}
  - {name: c, address: $port_c, groups: [c]}
proxies:
  min: 3
  lost_after: 1h
  nodes:
    a: {admin: "http://$to_admin_a", traffic: "http://$to_port_a"}
    b: {admin: "http://$to_admin_b", traffic: "http://$to_port_b"}
    c: {admin: "http://$to_admin_c", traffic: "http://$to_port_c"}
services:
  pool:
    prefix: /pool
    initial: blue
    backends: {blue: {registry: web}, green: {static: [$green]}}
  shop:
    prefix: /shop
    initial: blue
    verify: {path: /shop}
    backends: {blue: {static: [$blue0, $blue1, $blue2]}, green: {static: [$green0, $green1, $green2]}}
  book:
    initial: blue
    verify: {path: /, before: false}
    backends: {blue: {static: [$blue]}, green: {static: [$green]}}
` + withRegex

func TestFaultsBreakNoPromise(t *testing.T) {
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("RAPID_SEED"), "1"), 10, 64)
	t.Parallel()
	t.Run("replicas", func(t *testing.T) { newWorld(t, seed, 3).suffer(*faults) })
	t.Run("single", func(t *testing.T) { newWorld(t, seed, 0).suffer(max(4, *faults/4)) })
}

// world is an installation in which every process and link can fail.
type world struct {
	*cluster
	*history
	truth  *truth
	said   testimony
	random *rand.Rand
	envoys map[string]*envoy
	links  map[string][]*relay // By what they connect.
}

// newWorld has three replicas, or with no members of etcd a single server.
func newWorld(t *testing.T, seed uint64, members int) *world {
	w := &world{cluster: newCluster(t, members), random: rand.New(rand.NewPCG(seed, uint64(members))), envoys: map[string]*envoy{}, links: map[string][]*relay{}}
	w.history = &history{seed: seed}
	w.truth = newTruth(w.site)
	for _, id := range faultProxies {
		admin, port := w.link("to_admin_"+id, "admin_"+id, nil), w.link("to_port_"+id, "port_"+id, nil)
		w.links["the servers and the admin of "+id] = []*relay{admin}
		w.links["the servers and the traffic port of "+id] = []*relay{port}
		w.links[allPorts] = append(w.links[allPorts], admin, port)
	}
	w.write("controlplane.yaml", w.expand(faultConfig))
	for i := range max(1, members) {
		name, flags := fmt.Sprint("r", i), "--config controlplane.yaml --retention 1000000"
		if members > 0 {
			flags += fmt.Sprintf(" --lease %s --peer $peer_%s --advertise $to_%[2]s --etcd %s", faultLease, name, list(members, "$"+name+"_to_etcd%d"))
			w.links["the others and "+name] = []*relay{w.link("to_"+name, "peer_"+name, nil)}
		}
		for m := range members {
			w.links[name+" and etcd"] = append(w.links[name+" and etcd"], w.link(fmt.Sprint(name, "_to_etcd", m), fmt.Sprint("etcd", m), nil))
		}
		for _, id := range faultProxies {
			link := w.link(id+"_to_"+name, "xds_"+name, w.wire.tap(id))
			w.links["the proxies and "+name] = append(w.links["the proxies and "+name], link)
		}
		w.define(flags).launch().awaitOutput(t, "msg=serving")
	}
	for _, name := range []string{"one", "two"} {
		w.backend(name, nil)
		w.start("register web --ttl 20s --address $"+name+" --server "+list(len(w.replicas), "$api_r%d")).awaitOutput(t, "ready, and registered")
	}
	for _, id := range faultProxies {
		w.startEnvoy(id)
	}
	return w
}

func (w *world) startEnvoy(id string) {
	w.xds = list(len(w.replicas), "$"+id+"_to_r%d")
	w.envoys[id] = w.envoy(id, "--group", id)
}

// suffer injects faults, up to three at a time, while the clients work. It records first, and checks afterwards.
func (w *world) suffer(count int) {
	w.awaitRecovery()
	stop := w.startClients(w.cluster)
	finish := w.startOperator()
	for done := 0; done < count && !w.t.Failed(); {
		var heals []func()
		var asking sync.WaitGroup
		busy := map[string]bool{}
		for range min(1+w.random.IntN(3), count-done) {
			if f := w.pick(); !busy[f.target] {
				done, busy[f.target] = done+1, true
				w.t.Logf("%s fault %d: %s %s", clock(time.Now()), done, f.verb, f.target)
				heals = append(heals, f.inject())
				// The first release after a fault is the likeliest to be claimed with no evidence.
				through := w.replicas[done%len(w.replicas)].site
				asking.Go(func() { w.release(through, order{backend: "green", query: "wait=acked&timeout=1s"}) })
			}
			time.Sleep(time.Duration(w.random.IntN(500)) * time.Millisecond)
		}
		// Most outlast the lease, and some the pings between the replicas.
		time.Sleep([]time.Duration{200 * time.Millisecond, faultLease, faultLease + time.Second, 3 * faultLease}[w.random.IntN(4)])
		for _, heal := range heals {
			heal()
		}
		if asking.Wait(); w.random.IntN(2) == 0 {
			w.awaitRecovery()
		}
	}
	stop()
	w.awaitRecovery()
	finish()
	w.check()
}

type fault struct {
	verb, target string
	inject       func() (heal func())
}

func (w *world) pick() fault {
	r, id := w.replicas[w.random.IntN(len(w.replicas))], faultProxies[w.random.IntN(len(faultProxies))]
	all := []fault{
		{"kill", r.name, func() func() { r.kill(); return func() { r.launch() } }},
		{"stop", r.name, func() func() { r.signal(syscall.SIGTERM); return func() { r.wait(w.t); r.launch() } }},
		{"pause", r.name, func() func() { return pause(r.process) }},
		{"kill", "proxy " + id, w.excused(id, func() func() { w.envoys[id].kill(); return func() { w.startEnvoy(id) } })},
		{"pause", "proxy " + id, w.excused(id, func() func() { return pause(w.envoys[id].process) })},
		{"get NACKs from", "proxy " + id, func() func() { w.envoys[id].rejectRoutes(true); return func() { w.envoys[id].rejectRoutes(false) } }},
	}
	instance := w.truth.sides[side(w.random.IntN(2))][w.random.IntN(instancesPerSide)]
	for _, d := range defects {
		all = append(all, fault{"break (" + string(d) + ")", "instance " + instance.name, func() func() { return w.truth.damage(d, instance) }})
	}

	ports := []string{"the servers and the admin of " + id, "the servers and the traffic port of " + id, allPorts}
	links := []string{"the proxies and " + r.name, ports[w.random.IntN(len(ports))]}
	if len(w.members) == 0 {
		all = append(all, fault{"fill the disk of", r.name, func() func() { return fillDisk(r.process) }})
	} else {
		m := w.random.IntN(len(w.members))
		member, restart := fmt.Sprint("etcd member ", m), func() { w.members[m].kill(); w.startMember(m) }
		links = append(links, r.name+" and etcd", "the others and "+r.name)
		all = append(all, all[0], all[2],
			fault{"kill", member, func() func() { w.members[m].kill(); return restart }},
			fault{"pause", member, func() func() { return pause(w.members[m]) }},
			fault{"fill the disk of", member, func() func() { fillDisk(w.members[m]); return restart }})
	}
	for _, between := range links {
		onEach := func(do, undo func(*relay)) func() func() {
			each := func(change func(*relay)) {
				for _, link := range w.links[between] {
					change(link)
				}
			}
			return func() func() { each(do); return func() { each(undo) } }
		}
		target, delay := "the link between "+between, int64(w.random.IntN(400))*int64(time.Millisecond)
		all = append(all,
			fault{"cut", target, onEach(func(l *relay) { l.cut(true) }, func(l *relay) { l.cut(false) })},
			fault{"silence", target, onEach(func(l *relay) { l.silent.Store(true) }, func(l *relay) { l.cut(true); l.silent.Store(false); l.cut(false) })},
			fault{"delay", target, onEach(func(l *relay) { l.delay.Store(delay) }, func(l *relay) { l.delay.Store(0) })})
	}
	return all[w.random.IntN(len(all))]
}

func pause(p *process) (resume func()) {
	p.signal(syscall.SIGSTOP)
	return func() { p.signal(syscall.SIGCONT) }
}

// fillDisk makes each write to a file fail, by a limit on the process.
func fillDisk(p *process) (free func()) {
	limit := func(size uint64) {
		_ = unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil) // It may have ended.
	}
	limit(0)
	return func() { limit(unix.RLIM_INFINITY) }
}

// excused wraps a fault of a proxy itself, whose requests may fail until it next answers one.
func (w *world) excused(id string, inject func() func()) func() func() {
	return func() func() {
		mended := w.excuse(id)
		heal := inject()
		return func() { heal(); mended() }
	}
}

// awaitRecovery waits until every proxy has proven one more switch.
func (w *world) awaitRecovery() {
	w.quiet.Lock()
	defer w.quiet.Unlock()
	var last answer
	for deadline, n := time.Now().Add(patience), 0; last.status != 200; n++ {
		if w.t.Failed() || !assert.True(w.t, time.Now().Before(deadline), "SEED=%d: with every fault mended, no switch is verified: %s", w.seed, last.body) {
			return // The check may say which promise is behind that.
		}
		w.supervise()
		time.Sleep(50 * time.Millisecond)
		last = w.release(w.replicas[n%len(w.replicas)].site, order{backend: side(n), query: "wait=verified&timeout=2s"})
	}
}

// supervise starts a replica again that a fault kept from reaching etcd as it started.
func (w *world) supervise() {
	for _, r := range w.replicas {
		select {
		case <-r.done:
			assert.Contains(w.t, r.output(), "cannot use etcd", "SEED=%d: a server has ended by itself", w.seed)
			r.launch()
		default:
		}
	}
}
