package verify

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/controlplane/internal/spec"
)

// Probe is a real request for one service, through one proxy.
type Probe struct {
	Origin  string
	Entry   spec.Entry
	Token   string
	Node    string // The proxy that should answer. Empty means any.
	Service spec.Service
	Cluster string // The cluster that should answer.
	// Instance is the address that should answer. Empty leaves that to the load balancer.
	Instance string
	// TrialOf is the service's name, if the probe should reach the cluster wherever users are sent.
	TrialOf string
	// AsUserOf is the service's name, if the probe should get the maintenance page when users do.
	AsUserOf string
}

// Outcome is what one probe showed.
type Outcome int

// The outcomes.
const (
	NoReply       Outcome = iota
	Unnamed               // The reply names no proxy.
	OtherProxy            // Another proxy on that address answered.
	WrongRoute            // The proxy chose another cluster.
	OtherInstance         // The proxy does not have the instance, and chose another.
	BadAnswer             // The probe went where it should, and the answer was wrong.
	Good
)

// Routed reports whether the probe went where it should, so that its answer counts.
func (o Outcome) Routed() bool { return o == Good || o == BadAnswer }

// Reply is what came back.
type Reply struct {
	Outcome  Outcome
	Text     string   // The request and its result, as a sentence.
	Fault    string   // With BadAnswer: the result alone.
	Node     string   // The proxy that answered, if the reply names one.
	Instance string   // The instance that the proxy chose, if any.
	Page     string   // The digest of the maintenance page, if the proxy answered with that.
	Revision Revision // With a routed reply, if the service has a revision header.
}

// Send makes the request on a new connection, so that each try can reach another of the proxies that share a port.
func (p Probe) Send(ctx context.Context) Reply {
	ctx, cancel := context.WithTimeout(ctx, spec.ProbeTimeout+2*time.Second)
	defer cancel()
	request, err := p.request(ctx)
	if err != nil {
		return Reply{Text: err.Error()}
	}

	call := request.Method + " " + request.URL.String()
	transport := p.transportFor(request)
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Reply{Text: fmt.Sprintf("%s got no reply: %v", call, err)}
	}
	defer response.Body.Close()

	reply := p.Judge(response)
	reply.Text = call + " " + reply.Text
	return reply
}

func (p Probe) request(ctx context.Context) (*http.Request, error) {
	request, err := p.userRequest(ctx)
	if err != nil {
		return nil, err
	}
	request.Header.Set(spec.ProbeHeader, p.Token)
	request.Header.Set(spec.ClusterHeader, p.Cluster)
	if p.Instance != "" {
		request.Header.Set(spec.InstanceHeader, p.Instance)
	}
	if p.AsUserOf != "" {
		request.Header.Set(spec.TrialHeader, p.AsUserOf+spec.AsUserSuffix)
	}
	if p.TrialOf != "" {
		request.Header.Set(spec.TrialHeader, p.TrialOf)
	}
	return request, nil
}

// userRequest returns the service's verify request, without the headers that make it a probe.
func (p Probe) userRequest(ctx context.Context) (*http.Request, error) {
	request, err := newRequest(ctx, p.Origin, p.Service)
	if err != nil {
		return nil, err
	}
	if request.Header.Get("User-Agent") == "" {
		request.Header.Set("User-Agent", "controlplane-probe")
	}
	return request, nil
}

// transportFor returns a new transport, and makes it and the request fit the listener that the probe enters by.
func (p Probe) transportFor(request *http.Request) *http.Transport {
	transport := newTransport(serverName(request), p.Service.Protocol == spec.GRPC)
	actAsBalancer(p.Entry, transport, request)
	return transport
}

func serverName(request *http.Request) string {
	name, _, _ := strings.Cut(request.Host, ":")
	return name
}

// Judge says what a proxy's response to the probe shows.
func (p Probe) Judge(response *http.Response) Reply {
	reply := Reply{Node: response.Header.Get(spec.NodeHeader), Instance: response.Header.Get(spec.InstanceHeader)}
	if reply.Instance == "-" {
		reply.Instance = ""
	}
	with := func(outcome Outcome, format string, args ...any) Reply {
		reply.Outcome = outcome
		reply.Text = fmt.Sprintf(format, args...)
		return reply
	}

	cluster := response.Header.Get(spec.ClusterHeader)
	switch {
	case reply.Node == "":
		return with(Unnamed, "got a %d that names no proxy: no route matched, or that address is not the proxy's", response.StatusCode)
	case p.Node != "" && reply.Node != p.Node:
		return with(OtherProxy, "was answered by the proxy %.256q", reply.Node)
	case response.Header.Get(spec.CheckerHeader) != "":
		reply.Fault = checkerFault
		return with(BadAnswer, "did not reach %s: %s", p.Cluster, reply.Fault)
	case pageOf(response) != "":
		reply.Page = pageOf(response)
		return with(WrongRoute, "got the 503 of maintenance")
	case cluster != p.Cluster:
		return with(WrongRoute, "was routed to %.256q, not to %s", cluster, p.Cluster)
	case p.Instance != "" && reply.Instance != p.Instance:
		return with(OtherInstance, "did not reach %s, which the proxy %.256q does not have in %s", p.Instance, reply.Node, p.Cluster)
	}

	reply.Fault = p.fault(response)
	reply.Revision = revisionOf(p.Service.RevisionHeader(), response, reply.Fault)
	if reply.Fault != "" {
		return with(BadAnswer, "was routed to %s, and %s", p.Cluster, reply.Fault)
	}
	return with(Good, "got %d from %s", response.StatusCode, p.Cluster)
}

func (p Probe) fault(response *http.Response) string {
	if details := response.Header.Get(spec.DetailsHeader); details != "via_upstream" {
		status := strconv.Itoa(response.StatusCode)
		if code := response.Header.Get("Grpc-Status"); code != "" {
			status = fmt.Sprintf("the gRPC status %.10s", code)
		}
		return fmt.Sprintf("Envoy itself answered %s (%.200s)", status, plainDetails(details))
	}
	return wholeReplyFault(p.Service, response)
}

// plainDetails puts the usual causes of Envoy's own replies into words, and leaves the others as Envoy names them.
func plainDetails(details string) string {
	switch {
	case strings.Contains(details, "Connection_refused"):
		return "the connection was refused"
	case details == "response_timeout":
		return "response_timeout: the backend gave no reply in time"
	}
	return details
}
