package release

import (
	"slices"
	"time"
)

// types are the kinds of resource, as in package snapshot. Their order is part of the format of [Rows].
var types = [...]string{"cds", "eds", "lds", "rds", "sds"}

// Stream is what one xDS stream has been sent, and what it replied. Its methods
// take the tracker's lock and do no I/O, so a stream's callbacks may call them.
type Stream struct {
	tracker    *Tracker
	node       *node
	address    string
	process    string // As in [Proxy].
	stopping   bool   // Its process, or an operator, has said that it is stopping.
	retired    bool   // See [Tracker.Retire].
	states     [len(types)]typeState
	services   []string // The services that a gRPC client calls on this stream.
	holdReason string   // Why its routes are held back, if they are.
	otherStore string   // See [Stream.HeldFrom].
}

func newStream(t *Tracker, n *node) *Stream {
	s := &Stream{tracker: t, node: n, address: n.Address, process: n.Process}
	for i := range s.states {
		s.states[i] = typeState{last: noExchange, acked: noExchange}
	}
	return s
}

// Response is what was handed to a stream.
type Response struct {
	Type, Version, Nonce string
	Generation           uint64   // The one in Version.
	Names                []string // Its resources, in order. Unused if Complete.
	Complete             bool     // It holds every resource of its version.
	Retiring             bool     // It holds clusters that the config has dropped.
	Sequence             uint64   // Orders the versions of one generation.
	Spared               []string // The names that were left out, so that the proxy keeps its own.
}

// typeState is what one stream was sent of one resource type, and what it replied.
type typeState struct {
	last    *exchange // The last response that was sent.
	acked   *exchange // The last response that was accepted.
	asked   bool      // A gRPC client has asked for the type, now or earlier.
	dropped bool      // The gRPC client no longer asks for the type.
	// rejection is set if the last reply was a NACK. Envoy may have applied a part of the
	// rejected response, so it has a mix of two versions until a later ACK.
	rejection *exchange
}

func (s *Stream) state(typ string) *typeState { return &s.states[slices.Index(types[:], typ)] }

// exchange is one response and the reply to it. It never changes: a reply makes a new exchange.
type exchange struct {
	*Response
	public Exchange
	// ackedAt is what public.AckedAt points to. A save reads both, which is faster if they are close in memory.
	ackedAt time.Time
}

// noExchange stands in for a response until there has been one, so that no reader has to check for nil.
var noExchange = &exchange{Response: &Response{}}

// contains reports whether the response has each of the named resources.
func (e *exchange) contains(names []string) bool {
	if e.Complete {
		return true
	}
	for _, name := range names {
		if _, found := slices.BinarySearch(e.Names, name); !found {
			return false
		}
	}
	return true
}

// Sent records a response. The stream must have replied to the last one of its type.
func (s *Stream) Sent(r Response) {
	s.record(r.Type, func(state *typeState) {
		state.last = &exchange{Response: &r, public: Exchange{Version: r.Version, Nonce: r.Nonce, SentAt: s.tracker.lastEvent}}
		if r.Type == "rds" {
			s.holdReason = ""
		}
	})
}

// Held records why the stream's routes cannot be sent yet.
func (s *Stream) Held(reason string) { s.record("rds", func(*typeState) { s.holdReason = reason }) }

// Acked records that the last response of a type was accepted.
func (s *Stream) Acked(typ string) {
	s.record(typ, func(state *typeState) {
		acked := new(*state.last)
		acked.ackedAt = s.tracker.lastEvent
		acked.public.AckedAt = &acked.ackedAt

		state.last = acked
		state.acked = acked
		state.rejection = nil
		s.tracker.countReply(s)
		if typ == "eds" {
			s.node.endpoints = acked.Response
		}
	})
}

// Nacked records that the last response of a type was rejected. The text is not empty, and has been through [Scrub].
func (s *Stream) Nacked(typ, text string) {
	s.record(typ, func(state *typeState) {
		alreadyRejecting := state.rejection != nil
		rejected := new(*state.last)
		rejected.public.Error = text

		state.last = rejected
		state.rejection = rejected
		s.tracker.blame(s, state, alreadyRejecting)
	})
}

// record changes the state of one type under the tracker's lock, and then updates the proxy's row in each release.
func (s *Stream) record(typ string, change func(*typeState)) {
	t := s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastEvent = now()
	change(s.state(typ))
	for _, tr := range t.releases {
		tr.observe(s.node, false)
	}
}

// openRejection returns a NACK that no later ACK of the same type has followed, or nil.
func (s *Stream) openRejection() *exchange {
	for _, state := range s.states {
		if state.rejection != nil {
			return state.rejection
		}
	}
	return nil
}
