package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

const (
	// readInterval paces a waiting caller's reads of the metrics.
	readInterval = 100 * time.Millisecond
	// warmUp is how long a proxy may take to send the two samples that make its first metrics.
	warmUp = 5 * time.Second
)

var defaultHangAfter = time.Duration(spec.DefaultGuard.HangAfter)

// Metrics is what the proxies count for each backend. It comes from their metrics sinks, or else from their admins.
type Metrics struct {
	head   func() *head.Head
	roster *Roster
	client *client
	meters *verify.Meters
	recent recentReadings
}

// Wanted reports whether anyone has a use for the proxies' metrics now.
func (m *Metrics) Wanted() bool { return len(m.meters.Measured(time.Now())) > 0 }

// OpenSink opens the stream of one node's metrics, until ctx ends. An empty message says only that the node is alive.
func (m *Metrics) OpenSink(ctx context.Context, group, id string) (record func(message []byte) error) {
	meter := m.meters.Open(verify.Node{Group: group, ID: id})
	context.AfterFunc(ctx, meter.Close)
	return func(message []byte) (err error) {
		at := time.Now()
		var sample verify.Sample
		if len(message) > 0 && m.Wanted() {
			sample, err = verify.SinkSample(message)
		}
		meter.Record(sample, at)
		return err
	}
}

// WhyUnmeasurable says why a service's metrics could never be complete, or returns "".
func (m *Metrics) WhyUnmeasurable(h *head.Head, service string) string {
	const remedy = `; start it from the file that "controlplane bootstrap" prints, with its metrics sink, or set proxies.admin`
	envoys := slices.DeleteFunc(m.roster.Serving(h, service), func(member release.Member) bool { return member.Client })
	if len(envoys) == 0 && !h.Config.Proxies.ReadsAdmins() {
		return "no Envoy that serves " + service + " is known" + remedy
	}

	sources := m.meters.Sources()
	for _, envoy := range envoys {
		hasSink := envoy.Sink || sources[nodeOf(envoy)] > 0
		if !hasSink && adminOf(h, envoy.Proxy).origin == "" {
			return "the proxy " + envoy.ID + " has no source of figures" + remedy
		}
	}
	return ""
}

// read returns the readings of each cluster, all of one moment, and keeps the clusters measured for a while.
func (m *Metrics) read(clusters ...string) []verify.Readings {
	return m.meters.Read(time.Now(), defaultHangAfter, clusters...)
}

func nodeOf(member release.Member) verify.Node {
	return verify.Node{Group: member.Group, ID: member.ID}
}

// whyUnmeasured says why the readings do not cover a proxy now, or returns "". The text follows the proxy's name.
func whyUnmeasured(member release.Member, readings verify.Readings) string {
	fresh := processesIn(readings.Fresh(nodeOf(member)))
	switch {
	case member.Client:
		return "is a gRPC client, which reports no figures"
	case member.Streams == 0:
		return "is lost"
	case member.Held():
		return "is held: " + release.HeldReason
	case fresh == 0 && member.Sink && readings.TooLarge(nodeOf(member)):
		return snapshot.TooLargeProblem + `; "controlplane doctor" gives the remedy`
	case fresh == 0 && member.Sink:
		return "has sent no fresh figures"
	case fresh == 0:
		return "has no fresh figures from its admin"
	case fresh < member.Streams:
		return fmt.Sprintf("is %d processes, of which %d have fresh figures", member.Streams, fresh)
	}
	return ""
}

// processesIn counts the processes that some sources speak for. In a hot restart the child speaks for its parent too.
func processesIn(sources []verify.Source) int {
	processes := len(sources)
	for _, source := range sources {
		if source.Now.HasParent {
			processes++
		}
	}
	return processes
}
