package controltest

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/xds"
)

// Proxy is a simulated proxy. It stands in for both an Envoy and the server's stream to it.
type Proxy struct {
	release.Proxy
	site *Site
	wake chan struct{}

	mu          sync.Mutex
	held        map[snapshot.Type]*snapshot.Resources // What it has accepted.
	stats       map[string]float64
	frozen      bool
	adminDown   bool
	portDown    bool
	unreachable bool
	rejects     func(snapshot.Type, *snapshot.Resources) bool
	disconnect  func()
}

// Connect starts a proxy at an address of its own.
func (s *Site) Connect(id, group string) *Proxy { return s.ConnectAt(id, group, "") }

// ConnectAt starts a proxy at an address, which another may have too.
func (s *Site) ConnectAt(id, group, address string) *Proxy {
	return s.ConnectAs(release.Proxy{ID: id, Group: group, Address: address})
}

// ConnectAs starts a proxy that has this entry on the roster.
func (s *Site) ConnectAs(entry release.Proxy) *Proxy {
	p := &Proxy{
		Proxy:      entry,
		site:       s,
		wake:       make(chan struct{}, 1),
		held:       map[snapshot.Type]*snapshot.Resources{},
		stats:      map[string]float64{},
		disconnect: func() {},
	}
	s.Network.Add(p)
	p.Reconnect()
	return p
}

// Proxy returns the first proxy that has an id.
func (s *Site) Proxy(id string) *Proxy {
	for _, p := range s.Network.all() {
		if p.ID == id {
			return p
		}
	}
	require.FailNow(s.T, "there is no such proxy", id)
	return nil
}

// Freeze makes the proxy answer no xDS response, or answer them again.
func (p *Proxy) Freeze(frozen bool) { p.change(func() { p.frozen = frozen }) }

// CutAdmin makes the proxy's admin refuse connections, or take them again.
func (p *Proxy) CutAdmin(down bool) { p.change(func() { p.adminDown = down }) }

// CutPort makes the proxy's listeners refuse connections, or take them again.
func (p *Proxy) CutPort(down bool) { p.change(func() { p.portDown = down }) }

// CutRoute makes the proxy's admin and listeners give no answer at all, or answer again.
func (p *Proxy) CutRoute(down bool) { p.change(func() { p.unreachable = down }) }

// SetStat sets one of the proxy's stats by its full name.
func (p *Proxy) SetStat(name string, value float64) { p.change(func() { p.stats[name] = value }) }

// RejectChanged makes the proxy NACK each content of a type but the one that it has now.
func (p *Proxy) RejectChanged(rejected snapshot.Type) {
	p.change(func() {
		good := p.held[rejected].Version.Digest
		p.rejects = func(t snapshot.Type, resources *snapshot.Resources) bool {
			return t == rejected && resources.Version.Digest != good
		}
	})
}

// AddStat changes one of the proxy's stats for a cluster, such as upstream_rq_active.
func (p *Proxy) AddStat(cluster, name string, amount float64) {
	p.change(func() { p.stats["cluster."+cluster+"."+name] += amount })
}

// Serve counts users' requests to a cluster, of which some have failed.
func (p *Proxy) Serve(cluster string, requests, failed float64) {
	p.change(func() {
		prefix := "cluster." + cluster + "."
		p.stats[prefix+"upstream_rq_total"] += requests
		p.stats[prefix+"upstream_rq_completed"] += requests
		p.stats[prefix+"upstream_rq_5xx"] += failed
		p.stats[prefix+"upstream_rq_active"] += 0
	})
}

func (p *Proxy) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Disconnect closes the proxy's xDS stream. The proxy goes on serving what it has.
func (p *Proxy) Disconnect() {
	p.disconnect()
	p.disconnect = func() {}
}

// ReturnFrom reconnects the proxy as one whose config came from another store. It keeps what it has accepted,
// so its admin, its stats and its answers to probes look as good as those of this store's proxies.
func (p *Proxy) ReturnFrom(store string) {
	p.Disconnect()
	p.OtherStore = store
	p.Reconnect()
}

// Kill ends the proxy.
func (p *Proxy) Kill() {
	p.Disconnect()
	p.site.Network.Remove(p)
}

// Reconnect opens a new xDS stream.
func (p *Proxy) Reconnect() {
	p.Disconnect()
	source := p.site.Source
	proxy := p.Proxy
	proxy.Returning = len(p.Holds()) > 0
	recorder, err := source.Connect(proxy)
	require.NoError(p.site.T, err)

	ctx, cancel := context.WithCancel(context.Background())
	var stream sync.WaitGroup
	stream.Go(func() { p.follow(ctx, source.Cache(), recorder) })
	p.disconnect = func() {
		cancel()
		stream.Wait()
		recorder.Close()
	}
}

func (p *Proxy) follow(ctx context.Context, cache *xds.Cache, recorder xds.Recorder) {
	stream := &stream{recorder: recorder, sent: map[snapshot.Type]snapshot.Version{}, unanswered: map[snapshot.Type]*snapshot.Resources{}}
	for {
		set, replaced := cache.Set()
		if set != nil && !stream.isHeld(set, p.OtherStore) {
			p.answer(stream)
			stream.send(set.View(p.Group))
			p.answer(stream)
		}
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		case <-p.wake:
		}
	}
}

// stream has at most one unanswered response of each type, like the server's own.
type stream struct {
	recorder   xds.Recorder
	nonce      int
	sent       map[snapshot.Type]snapshot.Version
	unanswered map[snapshot.Type]*snapshot.Resources
}

// isHeld reports whether a proxy with a store's config must be sent nothing, and tells the recorder.
func (s *stream) isHeld(set *snapshot.Set, store string) bool {
	if store == "" {
		return false
	}
	if !set.Ownership.Holds(store) {
		s.recorder.HeldFrom("")
		return false
	}
	s.recorder.HeldFrom(store)
	return true
}

func (s *stream) send(view *snapshot.View) {
	for _, t := range snapshot.Types {
		resources := view.Types[t]
		if !view.Subscribed(t) || s.unanswered[t] != nil || s.sent[t] == resources.Version {
			continue
		}
		s.nonce++
		s.sent[t] = resources.Version
		s.unanswered[t] = resources
		s.recorder.Sent(release.Response{
			Type:       t,
			Version:    resources.Version.String(),
			Nonce:      fmt.Sprint(s.nonce),
			Generation: resources.Version.Generation,
			Sequence:   resources.Sequence,
			Complete:   true,
		})
	}
}

func (p *Proxy) answer(s *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.frozen {
		return
	}
	for _, t := range snapshot.Types {
		resources := s.unanswered[t]
		switch {
		case resources == nil:
		case p.rejects != nil && p.rejects(t, resources):
			s.recorder.Nacked(t, "a simulated rejection")
		default:
			p.held[t] = resources
			s.recorder.Acked(t)
		}
	}
	clear(s.unanswered)
}

// Holds returns the resources that the proxy has accepted, by type.
func (p *Proxy) Holds() map[snapshot.Type]*snapshot.Resources {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.held)
}
