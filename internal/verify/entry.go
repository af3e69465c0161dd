package verify

import (
	"context"
	"net"
	"net/http"

	"example.com/controlplane/internal/spec"
)

// localProxyHeader is a header of the PROXY protocol, version 2, with the command LOCAL:
// the connection is the sender's own, so Envoy takes the client's address from the socket.
const localProxyHeader = "\r\n\r\n\x00\r\nQUIT\n" + "\x20\x00\x00\x00"

// actAsBalancer makes a request arrive as a listener expects it from the balancer in front.
func actAsBalancer(entry spec.Entry, transport *http.Transport, request *http.Request) {
	if entry.ProxyProtocol {
		transport.DialContext = dialWithProxyHeader
	}
	if entry.ServerName != "" {
		transport.TLSClientConfig.ServerName = entry.ServerName
	}
	if entry.ForwardedHTTPS {
		request.Header.Set("X-Forwarded-Proto", "https")
	}
}

func dialWithProxyHeader(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte(localProxyHeader)); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
