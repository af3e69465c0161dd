package server

import (
	"net"
	"net/url"
	"os"
	"strings"

	"example.com/controlplane/internal/api"
)

// publicURL returns where people reach the server: --public-url, or else a guess from --http.
func (o Options) publicURL() (string, error) {
	if o.PublicURL == "" {
		return o.defaultPublicURL(), nil
	}

	u, err := url.Parse(o.PublicURL)
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
	if !isHTTP || u.User != nil || strings.ContainsAny(o.PublicURL, "?#|<> ") {
		return "", api.BadRequest.Errorf("--public-url must be a URL like https://controlplane.example.com, with no user and no query")
	}
	// People copy the dashboard's own address.
	return strings.TrimSuffix(strings.TrimSuffix(u.String(), "/"), "/ui"), nil
}

func (o Options) defaultPublicURL() string {
	host, port, _ := net.SplitHostPort(o.HTTP)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
	}
	u := url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	if o.HTTPTLS.Cert != "" {
		u.Scheme = "https"
	}
	return u.String()
}
