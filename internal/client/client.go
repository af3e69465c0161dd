// Package client calls the HTTP API. It has a typed method for each call, so that its users build no paths.
package client

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const dialTimeout = 5 * time.Second

// Client is a connection to one server, or to its replicas. When the server refuses a call, the error is an *api.Problem.
type Client struct {
	servers   []string
	failovers atomic.Uint32 // How often the client has moved on to the next server. It selects the current server.
	token     string
	http      *http.Client
}

// New returns a client for one URL, or several between commas. An address with no scheme means plain HTTP.
func New(urls, token string, tlsConfig *tls.Config) (*Client, error) {
	var servers []string
	for text := range strings.SplitSeq(urls, ",") {
		server, err := parseServer(text)
		if err != nil {
			return nil, err
		}
		servers = append(servers, server)
	}

	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = tlsConfig
	transport.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	httpClient := &http.Client{
		Transport: transport,
		// A redirect would turn a POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Client{servers: servers, token: strings.TrimSpace(token), http: httpClient}, nil
}

// NewWithTransport returns a client that sends every request to a transport, which needs no address.
func NewWithTransport(transport http.RoundTripper, token string) *Client {
	return &Client{servers: []string{"http://localhost"}, token: token, http: &http.Client{Transport: transport}}
}

func parseServer(text string) (string, error) {
	server := strings.TrimSpace(text)
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}

	u, err := url.Parse(server)
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	if !isHTTP || u.Host == "" {
		return "", fmt.Errorf("the server %q is not a URL like http://127.0.0.1:19000", server)
	}
	return strings.TrimSuffix(server, "/"), nil
}
