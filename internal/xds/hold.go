package xds

import (
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
)

// hold keeps a stream silent while its proxy has the config of another store. See [snapshot.Ownership].
//
// The first version on a stream decides. A proxy can have versions of two stores, but only
// after one of them has begun to take it over, and Envoy names its version of clusters first.
type hold struct {
	origin      string // The store that made the first version on the stream, or "" until there is one.
	reported    string // The store that the recorder was last told of.
	unconfirmed bool   // The proxy was connected as held, and the recorder has been told nothing since.
	admitted    bool   // A set has allowed the origin. The proxy is this store's from then on, whatever later sets allow.
}

// noteVersion takes the version of each request.
func (h *hold) noteVersion(version string) {
	if h.origin == "" {
		h.origin = snapshot.StoreOf(version)
	}
}

// otherStore returns the proxy's store if the set may not be sent to it, and otherwise "". The set may be nil.
func (h *hold) otherStore(set *snapshot.Set) string {
	if h.admitted || set == nil || !set.Ownership.Holds(h.origin) {
		return ""
	}
	return h.origin
}

// isHeld reports whether the stream must be sent nothing of a set, and records each change of that.
func (s *stream) isHeld(set *snapshot.Set) bool {
	store := s.hold.otherStore(set)
	s.hold.admitted = store == "" && s.hold.origin != ""
	if store == s.hold.reported && !s.hold.unconfirmed {
		return store != ""
	}

	s.hold.reported = store
	s.hold.unconfirmed = false
	s.recorder.HeldFrom(store)
	if store == "" {
		s.server.options.Log.Info("proxy adopted", "node", s.id, "store", s.hold.origin)
		return false
	}
	s.server.options.Log.Warn("proxy held: "+release.HeldReason, "node", s.id, "store", store, "remedy", release.HeldRemedy)
	return true
}
