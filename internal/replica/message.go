package replica

import (
	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

// A link is one long HTTP/2 request. The follower sends a hello and then batches of reports, and the leader
// sends updates. Nothing is resumed: a new link starts from nothing, and the follower's proxies connect again.
//
// The messages are gobs, and replicas of different builds exchange them. Gob matches fields
// by name, so a later build may add a field or rename a type, but must not rename a field.

// hello is a follower's first message.
type hello struct {
	Name   string
	Config *api.File
	Prune  bool
}

// report is one event on a follower. Its kind says which fields are set.
type report struct {
	Kind   reportKind
	Stream uint64 // The follower's number for a stream of config or of metrics.

	Proxy      *release.Proxy    // kindConnected, kindSinkOpened
	Response   *release.Response // kindSent
	Type, Text string            // kindHeld, kindHeldFrom, kindAcked, kindNacked, kindAsks
	Names      []string          // kindAsks
	Figures    []byte            // kindMetrics: an encoded StreamMetricsMessage, or nothing
	Notice     *release.Notice   // kindNotice
	Self       *api.Replica      // kindStatus
	Sequence   uint64            // kindStatus: the sequence of the set that Self describes
}

type reportKind int

// The kinds of report. Their numbers are part of the format.
const (
	kindConnected  reportKind = 1
	kindSent       reportKind = 2
	kindHeld       reportKind = 3
	kindAcked      reportKind = 4
	kindNacked     reportKind = 5
	kindAsks       reportKind = 6
	kindSinkOpened reportKind = 7
	kindMetrics    reportKind = 8
	kindClosed     reportKind = 9
	kindStatus     reportKind = 10
	kindHeldFrom   reportKind = 11
	kindNotice     reportKind = 12
)

// update is a message from the leader to a follower.
type update struct {
	// Each of these is nil if it has not changed.
	Serving  *packedSet
	Tokens   *tokens
	Replicas []api.Replica

	Doubt     string         // The leader's LeaseErr, or "".
	Measuring bool           // The leader wants the proxies' metrics.
	Welcomes  []connectReply // The follower applies these after the rest of the update.
}

// hasNews reports whether an update says anything that the previous update did not.
func (u update) hasNews(previous update) bool {
	hasContent := u.Serving != nil || u.Tokens != nil || len(u.Replicas) > 0 || len(u.Welcomes) > 0
	return hasContent || u.Doubt != previous.Doubt || u.Measuring != previous.Measuring
}

type tokens struct{ Records []access.Record }

// connectReply answers a report of kindConnected or kindNotice.
type connectReply struct {
	Stream  uint64
	Refusal string // Why the proxy or its notice is refused, or "".

	// The results of [release.Stream.Spared].
	Spared []string
	Known  bool
}
