package fleet

import (
	"context"
	"log/slog"
	"net/url"
	"slices"
	"sync"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

// maxAskedAtOnce bounds the proxies that are being asked. A whole fleet can connect, or be lost, in one moment.
const maxAskedAtOnce = 256

// stoppedProxies takes the proxies that are seen to have stopped off the roster, under proxies.forget_stopped.
// A port that never answered may be behind a firewall, or the wrong one. So it first learns which ports answer while a proxy is connected.
type stoppedProxies struct {
	head    func() *head.Head
	tracker *release.Tracker
	client  *client
	log     *slog.Logger

	mu     sync.Mutex
	ports  map[string]*knownPorts // By the proxy's id.
	asking int
}

// knownPorts is what is known of a proxy's ports since it last connected.
type knownPorts struct {
	connectedAt time.Time
	address     string
	config      *spec.Config // The one that it was last asked under.
	admin       string       // The origin at which its admin has answered, or "".
	traffic     string       // The origin of one traffic port that it has answered, or "".

	lost     bool
	since    time.Time // When it was first seen as it is now, connected or lost.
	nextAsk  time.Time
	complete bool // Each kind of port that the config gives has answered.
	asking   bool
}

func (s *stoppedProxies) watch(ctx context.Context) {
	var asking sync.WaitGroup
	defer asking.Wait()
	loop.Every(ctx, strayTick, func() {
		h := s.head()
		if h.Config == nil || !h.Config.Proxies.ForgetsStopped() {
			return
		}
		for entry, member := range s.takeDue(h) {
			asking.Go(func() { s.ask(ctx, h, member, entry) })
		}
	})
}

// takeDue returns the proxies to ask now, by their entries.
func (s *stoppedProxies) takeDue(h *head.Head) map[*knownPorts]release.Member {
	due := map[*knownPorts]release.Member{}
	members := s.tracker.Members()
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()

	before := s.ports
	s.ports = make(map[string]*knownPorts, len(members))
	for _, member := range members {
		if member.Client {
			continue
		}
		known := before[member.ID]
		if known == nil || !known.connectedAt.Equal(member.ConnectedAt) || known.address != member.Address {
			known = &knownPorts{connectedAt: member.ConnectedAt, address: member.Address}
		}
		s.ports[member.ID] = known

		known.follow(h.Config, member.Streams == 0, now)
		if known.isDue(now) && s.asking < maxAskedAtOnce {
			known.asking = true
			s.asking++
			due[known] = member
		}
	}
	return due
}

// follow starts the asking anew if the proxy has been lost, or if the config may give it other ports.
func (k *knownPorts) follow(config *spec.Config, lost bool, now time.Time) {
	if k.config == config && k.lost == lost {
		return
	}
	k.config = config
	k.lost = lost
	k.since = now
	k.nextAsk = now
	k.complete = false
}

func (k *knownPorts) isDue(now time.Time) bool {
	if k.asking || now.Before(k.nextAsk) {
		return false
	}
	if k.lost {
		return k.admin != "" || k.traffic != ""
	}
	return !k.complete
}

func (s *stoppedProxies) ask(ctx context.Context, h *head.Head, member release.Member, entry *knownPorts) {
	s.mu.Lock()
	known := *entry
	s.mu.Unlock()

	known.dropOutdated(h, member.Proxy)
	if member.Streams > 0 {
		s.learn(ctx, h, member.Proxy, &known)
	} else if s.hasStopped(ctx, h, member, known) && s.tracker.SeenStopped(member, known.traffic != "") {
		s.log.Info("a proxy has stopped, and is off the roster", "node", member.ID)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.asking--
	entry.asking = false
	entry.admin = known.admin
	entry.traffic = known.traffic
	if entry.since.Equal(known.since) {
		entry.complete = known.complete
		entry.nextAsk = time.Now().Add(time.Since(known.since) / 4)
	}
}

// dropOutdated forgets the ports that the config no longer gives. A proxy that has closed an old listener has not stopped.
func (k *knownPorts) dropOutdated(h *head.Head, proxy release.Proxy) {
	if k.admin != adminOf(h, proxy).origin {
		k.admin = ""
	}
	if !slices.ContainsFunc(pingsTo(h, proxy), func(ping verify.Ping) bool { return ping.Origin == k.traffic }) {
		k.traffic = ""
	}
}

// learn asks the ports of a connected proxy that have not answered yet.
func (s *stoppedProxies) learn(ctx context.Context, h *head.Head, proxy release.Proxy, known *knownPorts) {
	admin := adminOf(h, proxy)
	if known.admin == "" && admin.origin != "" && s.client.findAdmin(ctx, admin) == serving {
		known.admin = admin.origin
	}

	pings := pingsTo(h, proxy)
	for _, ping := range pings {
		if known.traffic == "" && s.client.findOnPort(ctx, h, release.Stray{Proxy: proxy}, ping, false) == serving {
			known.traffic = ping.Origin
		}
	}
	known.complete = known.admin == admin.origin && (known.traffic != "" || len(pings) == 0)
}

// hasStopped reports whether the ports that a lost proxy used to answer are all closed or another proxy's, and it answers on no other.
func (s *stoppedProxies) hasStopped(ctx context.Context, h *head.Head, lost release.Member, known knownPorts) bool {
	// A proxy that is stopping closes its listeners first, and may have requests open for long after.
	if known.admin == "" && (known.traffic == "" || lost.Stopping) {
		return false
	}
	if admin := adminOf(h, lost.Proxy); admin.origin != "" {
		found := s.client.findAdmin(ctx, admin)
		if found == serving || (found != gone && known.admin != "") {
			return false
		}
	}

	for _, ping := range pingsTo(h, lost.Proxy) {
		found := s.client.findOnPort(ctx, h, release.Stray{Proxy: lost.Proxy}, ping, false)
		used := ping.Origin == known.traffic
		if found == serving || (found != gone && used) {
			return false
		}
		if used && known.admin == "" && !s.speaksFor(ctx, ping, lost.Proxy) {
			return false
		}
	}
	return ctx.Err() == nil
}

// speaksFor reports whether a traffic port that a proxy no longer answers is enough to show that the proxy has stopped.
// A load balancer on another machine may just have stopped sending to it.
func (s *stoppedProxies) speaksFor(ctx context.Context, ping verify.Ping, proxy release.Proxy) bool {
	if origin, err := url.Parse(ping.Origin); err == nil && origin.Hostname() == proxy.Address {
		return true
	}
	_, err := s.client.ping(ctx, ping)
	return verify.Refused(err)
}
