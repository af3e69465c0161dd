package verify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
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

// Ready runs the readiness check. Its error says what was asked, and what came back.
func (i Instance) Ready(ctx context.Context) error {
	health := i.Service.Health
	switch {
	case health.GRPC:
		return i.ask(ctx, i.healthAddress(), spec.GRPC, spec.Verify{Path: spec.GRPCHealthCheck})
	case health.Path != "":
		return i.get(ctx, health.Path)
	}

	dialer := net.Dialer{Timeout: time.Duration(health.Timeout)}
	conn, err := dialer.DialContext(ctx, "tcp", i.healthAddress())
	if err != nil {
		return err
	}
	return conn.Close()
}

// Alive runs the liveness check.
func (i Instance) Alive(ctx context.Context) error { return i.get(ctx, i.Service.Health.LivePath) }

// Answers sends the service's verify request, which it must have.
func (i Instance) Answers(ctx context.Context) error {
	return i.ask(ctx, i.Address, i.Service.Protocol, *i.Service.Verify)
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
	return i.ask(ctx, i.healthAddress(), protocol, spec.Verify{Path: path})
}

// ask sends one request to an address, and checks the reply against want.
func (i Instance) ask(ctx context.Context, address string, protocol spec.Protocol, want spec.Verify) error {
	timeout := time.Duration(i.Service.Health.Timeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	service := i.Service
	service.Protocol = protocol
	service.Verify = &want
	scheme, serverName := "http://", ""
	if service.UpstreamTLS != nil {
		scheme = "https://"
		serverName = service.UpstreamTLS.SNI
	}
	request, err := newRequest(ctx, scheme+address, service)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "controlplane-health")

	transport := newTransport(serverName, protocol != spec.HTTP)
	defer transport.CloseIdleConnections()
	if pair, err := tls.X509KeyPair(i.Client.Cert, i.Client.Key); err == nil {
		transport.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}

	call := request.Method + " " + request.URL.String()
	response, err := transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s got no reply within %s", call, timeout)
	}
	if err != nil {
		return fmt.Errorf("%s got no reply: %w", call, err)
	}
	defer response.Body.Close()

	if fault := replyFault(service, response); fault != "" {
		return fmt.Errorf("%s: %s", call, fault)
	}
	return nil
}
