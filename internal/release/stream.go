package release

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// types are the kinds of resource, as in package snapshot. Their order is part of the format of [Rows].
var types = [...]string{"cds", "eds", "lds", "rds", "sds"}

// Stream is what one xDS stream has been sent, and what it replied. Its methods
// take the tracker's lock and do no I/O, so a stream's callbacks may call them.
type Stream struct {
	tracker  *Tracker
	node     *node
	flows    [len(types)]flow
	services []string // Those that a gRPC client calls on it.
	waiting  string   // Why its routes are held back, if they are.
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

// flow is one type on one stream.
type flow struct {
	last, acked *exchange // At first, never.
	asked       bool      // By a gRPC client, now or earlier.
	dropped     bool      // It no longer asks for the type.
	// rejection is the last reply, if that was a NACK. Envoy may have applied a
	// part of it, so the type is mixed until a later ACK.
	rejection *exchange
}

func (s *Stream) flow(typ string) *flow { return &s.flows[slices.Index(types[:], typ)] }

// exchange never changes: a reply makes a new one.
type exchange struct {
	*Response
	public  Exchange
	ackedAt time.Time // What public points to, kept near it for the save that reads both.
}

var never = &exchange{Response: &Response{}}

func (e *exchange) holds(names []string) bool {
	return e.Complete || !slices.ContainsFunc(names, func(name string) bool {
		_, ok := slices.BinarySearch(e.Names, name)
		return !ok
	})
}

// Sent records a response. The stream must have replied to the last one of its type.
func (s *Stream) Sent(r Response) {
	s.record(r.Type, func(f *flow) {
		f.last = &exchange{Response: &r, public: Exchange{Version: r.Version, Nonce: r.Nonce, SentAt: s.tracker.heard}}
		if r.Type == "rds" {
			s.waiting = ""
		}
	})
}

// Held records why the stream's routes cannot be sent yet.
func (s *Stream) Held(reason string) { s.record("rds", func(*flow) { s.waiting = reason }) }

// Acked records that the last response of a type was accepted.
func (s *Stream) Acked(typ string) {
	s.record(typ, func(f *flow) {
		f.last = new(*f.last)
		f.last.ackedAt, f.last.public.AckedAt = s.tracker.heard, &f.last.ackedAt
		if f.acked, f.rejection = f.last, nil; typ == "eds" {
			s.node.endpoints = f.acked.Response
		}
	})
}

// Nacked records that the last response of a type was rejected. The text is not empty, and has been through [Scrub].
func (s *Stream) Nacked(typ, text string) {
	s.record(typ, func(f *flow) {
		mixed := f.rejection != nil
		f.last = new(*f.last)
		f.last.public.Error, f.rejection = text, f.last
		s.tracker.blame(s, f, mixed)
	})
}

func (s *Stream) record(typ string, change func(*flow)) {
	t := s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	t.heard = now()
	change(s.flow(typ))
	for _, tr := range t.releases {
		tr.observe(s.node, false)
	}
}

const maxText = 4 << 10

var secrets = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)|(?i:inline_?(bytes|string))"?:\s*"([^"\\]|\\.)*("|\\?$)`)

// Scrub makes a proxy's text fit to keep. Envoy quotes the resource that it rejects, which can hold a key.
func Scrub(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.TrimSpace(strings.ToValidUTF8(secrets.ReplaceAllString(text, "[redacted]"), ""))
}
