package release

import (
	"slices"
	"time"
)

// Receipt is all that is stored of a release.
type Receipt struct {
	Release Release
	Rows    Rows
	Plan    *Plan // Nil once the release can no longer change, and no NACK can be blamed on it.

	revision int
}

// Plan says what would prove a release. It is stored, so that a restart resumes the release.
type Plan struct {
	// Needs says what the proxies of each view must do; "*" stands for the groups that it does not name.
	Needs map[string]Needs `json:"needs"`
	// Subjects names the parts of the state that the release set, and that no later release has set again.
	// A release with no subject left is superseded.
	Subjects []string `json:"subjects"`
	Min      int      `json:"min"` // The least number of targets: proxies.min.
	// Patient lets probes go on until the deadline, whatever they get.
	Patient bool `json:"patient,omitempty"`
	// Answered holds the traffic addresses that answered just before an apply, as host:port. One that stops fails the apply.
	Answered []string `json:"answered,omitempty"`
}

// Needs is one group's part of a plan. With no types, the release does not concern the group.
type Needs struct {
	Types  map[string][]string `json:"types,omitempty"`  // What to ACK: by type, the names that changed.
	Probes []string            `json:"probes,omitempty"` // The services to probe.
	// Maintenance is true if the probes must show what users get: the maintenance page, or no longer that.
	Maintenance bool `json:"maintenance,omitempty"`
	// Filters is true for a new config with policies that depend on the listeners' filters, if no admin shows those.
	Filters bool `json:"filters,omitempty"`
}

// Row is one proxy's evidence for one release.
type Row struct {
	ID     string    `json:"id"`
	Group  string    `json:"group"`
	Client bool      `json:"grpc_client,omitempty" doc:"A proxyless gRPC client, whose chain ends at acked."`
	Status RowStatus `json:"status" enum:"pending,sent,acked,active,verified,nacked,failed,lost,left"`
	Target bool      `json:"target" doc:"The release waits for this proxy. Others joined later, or have left the roster."`
	// Types is set only by [Row.Shown]. A map for each event of each proxy would cost as much as sending the release.
	Types      map[string]Exchange `json:"types"`
	ActiveAt   *time.Time          `json:"active_at,omitempty"`
	VerifiedAt *time.Time          `json:"verified_at,omitempty"`
	Detail     string              `json:"detail,omitempty" doc:"What was last observed."`

	exchanges exchanges
	remedy    string // What to do about Detail, if a [Check] has reported that. It is not stored.
}

// exchanges holds a row's exchange for each entry of types, or nil. An exchange never changes, so rows and streams share them.
type exchanges struct {
	byType    [len(types)]*exchange
	inherited [len(types)]bool // See [Exchange.Inherited].
}

// Shown returns the row as the API shows it, with Types filled in.
func (r Row) Shown() Row {
	r.Types = map[string]Exchange{}
	for i, e := range r.exchanges.byType {
		if e == nil {
			continue
		}
		shown := e.public
		shown.Inherited = r.exchanges.inherited[i]
		r.Types[types[i]] = shown
	}
	return r
}

// RowStatus is how far one proxy has come.
type RowStatus string

// The statuses of a row.
const (
	RowPending  RowStatus = "pending"
	RowSent     RowStatus = "sent"
	RowAcked    RowStatus = "acked"
	RowActive   RowStatus = "active"
	RowVerified RowStatus = "verified"
	RowNacked   RowStatus = "nacked"
	RowFailed   RowStatus = "failed"
	RowLost     RowStatus = "lost"
	RowLeft     RowStatus = "left" // It was lost, and then taken off the roster.
)

// RowStatuses lists every status, from the worst to the best.
var RowStatuses = []RowStatus{RowNacked, RowFailed, RowLost, RowLeft, RowPending, RowSent, RowAcked, RowActive, RowVerified}

// rank is lower for a worse status.
func (s RowStatus) rank() int { return slices.Index(RowStatuses, s) }

// Exchange is one response, and the reply to its nonce.
type Exchange struct {
	Version   string     `json:"version"`
	Nonce     string     `json:"nonce"`
	SentAt    time.Time  `json:"sent_at"`
	AckedAt   *time.Time `json:"acked_at"`
	Error     string     `json:"error" doc:"The text of a NACK."`
	Inherited bool       `json:"inherited,omitempty" doc:"The release did not change this type; this is the stream's last reply."`
}

func (r *Row) acked() bool {
	return r.Status == RowAcked || r.Status == RowActive || r.Status == RowVerified || r.Status == RowFailed
}

// add counts a row in (delta is 1) or out (delta is -1). Only targets are counted.
func (c *Counts) add(r *Row, delta int) {
	if !r.Target {
		return
	}
	countIf := func(count *int, condition bool) {
		if condition {
			*count += delta
		}
	}
	c.Targets += delta
	countIf(&c.Clients, r.Client)
	countIf(&c.Sent, r.acked() || r.Status == RowSent || r.Status == RowNacked)
	countIf(&c.Acked, r.acked())
	countIf(&c.Nacked, r.Status == RowNacked)
	countIf(&c.Active, r.ActiveAt != nil)
	countIf(&c.Verified, r.VerifiedAt != nil)
	countIf(&c.Lost, r.Status == RowLost)
}
