package xds

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// handleRequest reads a request twice: as the reply to a response, and as a subscription.
func (s *stream) handleRequest(r *request) error {
	s.hold.noteVersion(r.GetVersionInfo())
	if err := s.identify(r); err != nil {
		return err
	}
	i := slices.IndexFunc(resourceTypes[:], func(typ resourceType) bool { return typ.url == r.GetTypeUrl() })
	if i < 0 {
		return s.ignoreUnserved(r)
	}
	state := &s.states[i]
	if !state.requested {
		if err := s.refuseDowngrade(state.name, r.GetVersionInfo()); err != nil {
			return err
		}
	}

	isReply := state.nonce != "" && state.nonce == r.GetResponseNonce()
	if isReply {
		s.handleReply(state, r)
	}

	// While a response awaits its reply, a request's names are ignored: the reply will repeat them.
	subscriptionChanged := false
	if state.nonce == "" {
		subscriptionChanged = s.subscribe(state, r)
	}

	if isReply && !subscriptionChanged {
		return nil // The server caused this request, so the rate limit does not apply.
	}
	return s.limitRate(r)
}

func (s *stream) limitRate(r *request) error {
	if !s.limiter.AllowN(time.Now(), 1+len(r.encoded)/bytesPerRequest) {
		return status.Errorf(codes.ResourceExhausted, "a stream may send %d requests a second, after a burst of %d", requestRate, requestBurst)
	}
	return nil
}

// handleReply records an ACK or a NACK. Only the first request with a response's nonce counts as the reply:
// Envoy repeats the nonce when its names change, and that later request no longer has the error.
func (s *stream) handleReply(state *typeState, r *request) {
	state.nonce = ""
	state.answered = state.sent

	switch {
	case r.GetErrorDetail() != nil:
		s.source.Count(state.name, "nacked")
		reason := state.sent.hideSecrets(r.GetErrorDetail().GetMessage(), state.resourceType)
		text := cmp.Or(release.Scrub(reason), "(the proxy gave no reason)")
		s.recorder.Nacked(state.name, text)
		s.server.options.Log.Warn("proxy sent a NACK", "node", s.id,
			"version", release.Version(state.sent.resources.Version.Generation),
			"type", state.name, "nonce", r.GetResponseNonce(), "error", text)
	case r.GetVersionInfo() == state.sent.version:
		state.acked = state.sent
		state.hasAllOfSent = len(state.inherited) == 0
		s.source.Count(state.name, "acked")
		if s.grpcClient && state.name == snapshot.RDS {
			s.routesAckPending = true
		} else {
			s.recorder.Acked(state.name)
		}
		s.reportRoutesAck()
	}
}

// subscribe moves the stream to the feed that a request asks for, and reports whether that is a change.
func (s *stream) subscribe(state *typeState, r *request) bool {
	first := !state.requested
	if first {
		state.requested = true
		state.starting = r.GetVersionInfo() == ""
	}

	// A request with no names asks for everything only if an Envoy asks for clusters or listeners. Otherwise it asks
	// for nothing. Envoy sends such a request for routes after it rejects a listener, and would NACK every answer.
	allowsWildcard := !s.grpcClient && (state.name == snapshot.CDS || state.name == snapshot.LDS)
	wanted := r.count > 0 || allowsWildcard
	t := topic{group: s.view, typ: state.resourceType, digest: r.digest}
	previous := state.feed
	if previous == nil && !wanted {
		return false
	}
	if previous != nil && previous.topic == t {
		return false
	}

	var names []string
	state.feed = nil
	state.needsResponse = true // A full response, so that its ACK covers every name.
	if wanted {
		state.feed = s.cache.joinFeed(s, t, r)
		names = state.feed.names
	}
	s.cache.leaveFeed(s, previous)

	if first && !state.starting && state.name == snapshot.EDS {
		state.inherited = s.inheritedClusters(names)
	}
	if first && !state.starting && state.name == snapshot.SDS {
		state.inherited = names // After a restore, the proxy has certificates for which this server has only stand-ins.
	}
	if s.grpcClient {
		s.recorder.Asks(state.name, names)
	}
	return true
}

// inheritedClusters returns the clusters whose endpoints a returning proxy has from an earlier server.
// If the proxy has never ACKed endpoints from this server, those are all the clusters that it asks for.
func (s *stream) inheritedClusters(asked []string) []string {
	if spared, known := s.recorder.Spared(); known {
		return spared
	}
	return asked
}

// refuseDowngrade returns an error if this replica may be out of date, and a returning proxy
// may have a newer version than it would get here. The proxy then tries another replica.
func (s *stream) refuseDowngrade(t snapshot.Type, proxyVersion string) error {
	set := s.cache.set.Load()
	if s.leaseErr == nil || proxyVersion == "" || set == nil {
		return nil
	}

	own := set.View(s.view).Types[t].Version
	number, _, _ := strings.Cut(strings.TrimPrefix(proxyVersion, "v"), "-")
	generation, _ := strconv.ParseUint(number, 10, 64) // A version that is not ours counts as the oldest.
	if proxyVersion == own.String() || generation < own.Generation {
		return nil
	}
	return status.Errorf(codes.Unavailable, "this replica has %s %s, which may be older than the proxy's: %v", t, own, s.leaseErr)
}
