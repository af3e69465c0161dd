package verify

import (
	"context"
	"errors"
	"net/http"
	"syscall"
	"time"

	"example.com/controlplane/internal/spec"
)

const pingTimeout = 2 * time.Second

// Ping asks a proxy's traffic port who it is, and which routes it serves. No backend sees it.
type Ping struct {
	Origin  string
	Entry   spec.Entry
	Token   string
	Service spec.Service // The ping connects as this service's clients do.
}

// Pong is the reply to a [Ping]. Its fields are empty if something else answered.
type Pong struct {
	Node  string
	Table string // The stamp of the route table.
}

// Send makes the request on a new connection.
func (p Ping) Send(ctx context.Context) (Pong, error) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.Origin+"/", nil)
	if err != nil {
		return Pong{}, err
	}

	request.Host = requestHost(p.Service, request.URL)
	transport := newTransport(serverName(request), p.Service.Protocol == spec.GRPC)
	defer transport.CloseIdleConnections()
	actAsBalancer(p.Entry, transport, request)

	request.Host = spec.PingHost
	request.Header.Set(spec.ProbeHeader, spec.PingToken(p.Token))
	request.Header.Set("User-Agent", "controlplane-probe")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Pong{}, err
	}
	defer response.Body.Close()
	return Pong{Node: response.Header.Get(spec.NodeHeader), Table: response.Header.Get(spec.TableHeader)}, nil
}

// Refused reports whether an error shows that nothing listens at the address. Silence does not show that.
func Refused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }
