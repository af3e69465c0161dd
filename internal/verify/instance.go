package verify

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"example.com/controlplane/internal/spec"
)

// Instance is one instance of a service. Its checks go to it directly, not through a proxy.
type Instance struct {
	Address string
	Service spec.Service // It must have health.
	Client  spec.PEM     // The certificate of upstream_tls, if any.
}

// unansweredError is the error of a check that got no answer at all, so the fault may be the server's own.
type unansweredError struct{ error }

// Unanswered tells discovery what kind of failure this is.
func (unansweredError) Unanswered() bool { return true }

func (e unansweredError) Unwrap() error { return e.error }

// directRequest is one request to an instance, and the reply that it must get.
type directRequest struct {
	address  string
	protocol spec.Protocol
	overTLS  bool
	want     spec.Verify
}

// Ready runs the readiness check. Its error says what was asked, and what came back.
func (i Instance) Ready(ctx context.Context) error {
	health := i.Service.Health
	switch {
	case health.GRPC:
		return i.check(ctx, spec.GRPC, spec.GRPCHealthCheck)
	case health.Path != "":
		return i.get(ctx, health.Path)
	}
	return i.connect(ctx)
}

// connect is the TCP check. It includes a TLS handshake only if health.tls asks for one.
func (i Instance) connect(ctx context.Context) error {
	health := i.Service.Health
	dialer := &net.Dialer{Timeout: time.Duration(health.Timeout)}
	dial := dialer.DialContext
	if health.TLS != nil && *health.TLS {
		dial = (&tls.Dialer{NetDialer: dialer, Config: i.transport(spec.HTTP).TLSClientConfig}).DialContext
	}

	conn, err := dial(ctx, "tcp", i.healthAddress())
	if err != nil {
		return unansweredError{err}
	}
	_ = conn.Close() // The instance has passed, however the connection ends.
	return nil
}

// Alive runs the liveness check.
func (i Instance) Alive(ctx context.Context) error { return i.get(ctx, i.Service.Health.LivePath) }

// Answers sends the service's verify request, which it must have, as a proxy would pass it on.
// Where verify names no host or header, that of health is sent.
func (i Instance) Answers(ctx context.Context) error {
	service := i.Service
	return i.ask(ctx, directRequest{address: i.Address, protocol: service.Protocol, overTLS: service.UpstreamTLS != nil, want: service.VerifyAtBackend()})
}

func (i Instance) healthAddress() string {
	host, port, _ := net.SplitHostPort(i.Address)
	if own := i.Service.Health.Port; own != 0 {
		port = strconv.Itoa(int(own))
	}
	return net.JoinHostPort(host, port)
}

func (i Instance) get(ctx context.Context, path string) error {
	protocol := spec.HTTP
	if i.Service.ChecksOverHTTP2() {
		protocol = spec.HTTP2
	}
	return i.check(ctx, protocol, path)
}

func (i Instance) check(ctx context.Context, protocol spec.Protocol, path string) error {
	overTLS := i.Service.ChecksOverTLS()
	return i.ask(ctx, directRequest{address: i.healthAddress(), protocol: protocol, overTLS: overTLS, want: spec.Verify{Path: path}})
}

// ask sends one request, and checks the reply.
func (i Instance) ask(ctx context.Context, direct directRequest) error {
	health := i.Service.Health
	timeout := time.Duration(health.Timeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	direct.want.Host = cmp.Or(direct.want.Host, health.Host)
	service := i.Service
	service.Protocol = direct.protocol
	service.Verify = &direct.want

	scheme := "http://"
	if direct.overTLS {
		scheme = "https://"
	}
	request, err := newRequest(ctx, scheme+direct.address, service)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "controlplane-health")
	for _, headers := range []map[string]string{health.SentHeaders(), direct.want.Headers} {
		for name, value := range headers {
			request.Header.Set(name, value)
		}
	}

	transport := i.transport(direct.protocol)
	defer transport.CloseIdleConnections()

	call := request.Method + " " + request.URL.String()
	response, err := transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return unansweredError{fmt.Errorf("%s got no reply within %s", call, timeout)}
	}
	if err != nil {
		return unansweredError{fmt.Errorf("%s got no reply: %w", call, err)}
	}
	defer response.Body.Close()

	if fault := replyFault(service, response); fault != "" {
		return fmt.Errorf("%s: %s", call, fault)
	}
	return nil
}

func (i Instance) transport(protocol spec.Protocol) *http.Transport {
	transport := newTransport(i.Service.CheckServerName(), protocol != spec.HTTP)
	if pair, err := tls.X509KeyPair(i.Client.Cert, i.Client.Key); err == nil {
		transport.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	return transport
}
