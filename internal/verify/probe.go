package verify

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"example.com/controlplane/internal/spec"
)

// Probe is a real request for one service, through one proxy.
type Probe struct {
	Origin  string
	Token   string
	Node    string
	Service spec.Service
	Cluster string // The cluster that should answer.
}

// Outcome is what one probe showed.
type Outcome int

// The outcomes.
const (
	Unknown    Outcome = iota // No reply, or none that names a proxy.
	OtherProxy                // Another proxy on that address answered.
	WrongRoute                // The proxy chose another cluster.
	BadAnswer                 // The proxy chose the right cluster, and the answer was wrong.
	BothBad                   // Both sides of a split answered wrongly, so the canary is not to blame.
	Good
)

// Send makes the request on a new connection, so that each try can reach
// another of the proxies that share a port. The text says what came back.
func (p Probe) Send(ctx context.Context) (Outcome, string) {
	ctx, cancel := context.WithTimeout(ctx, spec.ProbeTimeout+2*time.Second)
	defer cancel()
	request, err := newRequest(ctx, p.Origin, p.Service)
	if err != nil {
		return Unknown, err.Error()
	}
	request.Header.Set(spec.ProbeHeader, p.Token)
	request.Header.Set(spec.ClusterHeader, p.Cluster)
	request.Header.Set("User-Agent", "controlplane-probe")

	call := request.Method + " " + request.URL.String()
	name, _, _ := strings.Cut(request.Host, ":")
	transport := newTransport(name, p.Service.Protocol == spec.GRPC)
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Unknown, fmt.Sprintf("%s got no reply: %v", call, err)
	}
	defer response.Body.Close()

	return p.judge(call, response)
}

// judge says what a reply shows. The text starts with call, which describes the request.
func (p Probe) judge(call string, response *http.Response) (Outcome, string) {
	node := response.Header.Get(spec.NodeHeader)
	cluster := response.Header.Get(spec.ClusterHeader)
	switch {
	case node == "":
		return Unknown, fmt.Sprintf("%s got a %d that names no proxy: no route matched, or that address is not the proxy's",
			call, response.StatusCode)
	case node != p.Node:
		return OtherProxy, fmt.Sprintf("%s was answered by the proxy %.256q", call, node)
	case cluster != p.Cluster:
		return WrongRoute, fmt.Sprintf("%s was routed to %.256q, not to %s", call, cluster, p.Cluster)
	}
	if details := response.Header.Get(spec.DetailsHeader); details != "via_upstream" {
		return BadAnswer, fmt.Sprintf("%s was routed to %s, and Envoy itself answered %d (%.200s)",
			call, p.Cluster, response.StatusCode, details)
	}
	if fault := replyFault(p.Service, response); fault != "" {
		return BadAnswer, fmt.Sprintf("%s was routed to %s, and %s", call, p.Cluster, fault)
	}
	return Good, fmt.Sprintf("%s got %d from %s", call, response.StatusCode, p.Cluster)
}

// Insist sends the probe until the right proxy answers, at most 101 times. Another proxy can answer if they share a port.
func (p Probe) Insist(ctx context.Context) (Outcome, string) {
	outcome, text := p.Send(ctx)
	for try := 0; outcome == OtherProxy && try < 100; try++ {
		outcome, text = p.Send(ctx)
	}
	return outcome, text
}

// SendBoth probes a canary, and then the live cluster that shares the traffic with it. The live cluster
// only has to be routed to. Its answer may be wrong, because a broken backend must not block its own replacement.
func (p Probe) SendBoth(ctx context.Context, live string) (Outcome, string) {
	outcome, text := p.Send(ctx)
	if outcome != Good && outcome != BadAnswer {
		return outcome, text
	}
	p.Cluster = live
	other, otherText := p.Insist(ctx)
	switch {
	case other == BadAnswer && outcome == BadAnswer:
		return BothBad, "both sides fail: " + text + "; " + otherText
	case other != Good && other != BadAnswer:
		return other, otherText
	case outcome == Good:
		text += "; " + otherText
	}
	return outcome, text
}
