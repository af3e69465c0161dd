package controltest

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing/iotest"

	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/verify"
)

// Probes returns how many probes an instance has got.
func (n *Network) Probes(address string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.probes[address]
}

// Deploy sets the build that an instance reports in X-Revision. With "" it sends no such header. Several take turns.
func (n *Network) Deploy(address string, revisions ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.revisions[address] = revisions
}

func (n *Network) revisionOf(address string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	revisions := n.revisions[address]
	if len(revisions) == 0 {
		return ""
	}
	n.revisions[address] = slices.Concat(revisions[1:], revisions[:1])
	return revisions[0]
}

// Ping answers with the proxy's first route table.
func (n *Network) Ping(_ context.Context, ping verify.Ping) (verify.Pong, error) {
	p, err := n.dial(ping.Origin, false)
	if err != nil {
		return verify.Pong{}, err
	}
	routes := p.Holds()[snapshot.RDS]
	if routes == nil || len(routes.Items) == 0 {
		return verify.Pong{}, nil
	}
	return verify.Pong{Node: p.ID, Table: routes.Items[0].Stamp}, nil
}

// Probe goes to its cluster if it is a trial, or if the proxy routes there. It goes to the instance that it names, or else round robin.
func (n *Network) Probe(ctx context.Context, probe verify.Probe) verify.Reply {
	p, err := n.dial(probe.Origin, false)
	if err != nil {
		return verify.Reply{Text: err.Error()}
	}

	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}
	held := p.Holds()
	if held[snapshot.RDS] == nil || held[snapshot.EDS] == nil {
		return probe.Judge(response)
	}
	response.Header.Set(spec.NodeHeader, p.ID)
	if page := p.MaintenancePage(probe.AsUserOf); page != "" {
		response.StatusCode = http.StatusServiceUnavailable
		response.Header.Set(spec.MaintenanceHeader, page)
		return probe.Judge(response)
	}
	if probe.TrialOf == "" && !slices.Contains(held[snapshot.RDS].Items[0].Uses, probe.Cluster) {
		return probe.Judge(response)
	}

	endpoints, _ := held[snapshot.EDS].Find(probe.Cluster)
	instance, fault := n.choose(strings.Fields(endpoints.Stamp), probe.Instance)
	response.Header.Set(spec.ClusterHeader, probe.Cluster)
	response.Header.Set(spec.InstanceHeader, instance)
	if revision := n.revisionOf(instance); revision != "" {
		response.Header.Set("X-Revision", revision)
	}
	respond(ctx, response, fault)
	return probe.Judge(response)
}

func (n *Network) choose(instances []string, wanted string) (string, Fault) {
	if len(instances) == 0 {
		return "", Dead
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Contains(instances, wanted) {
		wanted = instances[n.balanced%len(instances)]
		n.balanced++
		if n.faults[wanted] == Shunned {
			return "", Shunned
		}
	}

	n.probes[wanted]++
	if n.faults[wanted] == Shunned {
		return wanted, Healthy
	}
	if n.faults[wanted] == Flaky && n.probes[wanted]%3 != 2 {
		return wanted, Healthy
	}
	return wanted, n.faults[wanted]
}

func respond(ctx context.Context, response *http.Response, fault Fault) {
	details := "via_upstream"
	switch fault {
	case Answers500, Flaky:
		response.StatusCode = http.StatusInternalServerError
	case BreaksOff:
		response.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
	case Dead:
		response.StatusCode, details = http.StatusServiceUnavailable, "upstream_reset_before_response_started"
	case Shunned:
		response.StatusCode, details = http.StatusServiceUnavailable, "no_healthy_upstream"
	case Hangs:
		loop.Sleep(ctx, spec.ProbeTimeout)
		response.StatusCode, details = http.StatusGatewayTimeout, "response_timeout"
	}
	response.Header.Set(spec.DetailsHeader, details)
}
