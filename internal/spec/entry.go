package spec

import (
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Entry is what a listener expects from the balancer in front of it, and so from a probe.
type Entry struct {
	ProxyProtocol  bool // A PROXY header starts the connection.
	ForwardedHTTPS bool // X-Forwarded-Proto says https.
	// ServerName is the SNI to send, if the listener would close a connection for the probe's own host.
	ServerName string
}

// ProbeOrigin returns where a proxy of the group serves the service, given
// the proxy's traffic URL; false means that the group does not serve it.
//
// A port that is none of the group's listeners is a mapped one, and is used as
// written. Otherwise only the URL's host counts, so that one URL can reach
// services on several listeners.
func (c *Config) ProbeOrigin(service, group, traffic string) (string, bool) {
	origin, _, serves := c.ProbeEntry(service, group, traffic)
	return origin, serves
}

// ProbeEntry is [Config.ProbeOrigin], and also says what the listener there expects.
// A mapped port is taken to lead to the first listener that has the URL's scheme.
func (c *Config) ProbeEntry(service, group, traffic string) (string, Entry, bool) {
	serving := slices.DeleteFunc(c.ListenersOf(group), func(l Listener) bool { return !c.Services[service].On(l) })
	if len(serving) == 0 {
		return "", Entry{}, false
	}

	origin, err := url.Parse(traffic)
	if err != nil || traffic == "" {
		return traffic, Entry{}, true
	}
	onPort := func(l Listener) bool { return strconv.Itoa(int(l.Port())) == origin.Port() }
	portIsMapped := origin.Port() != "" && !slices.ContainsFunc(c.Listeners, onPort)
	if portIsMapped {
		hasScheme := func(l Listener) bool { return l.scheme() == origin.Scheme }
		listener := preferred(serving, hasScheme)
		entry := listener.entry()
		if _, err := netip.ParseAddr(origin.Hostname()); err == nil { // A name may be that of a balancer, which needs it as SNI.
			entry.ServerName = listener.serverNameFor(c.Services[service], origin.Hostname())
		}
		return traffic, entry, true
	}

	listener := preferred(serving, onPort)
	host := strings.TrimSuffix(origin.Host, ":"+origin.Port())
	origin.Host = host + ":" + strconv.Itoa(int(listener.Port()))
	origin.Scheme = listener.scheme()
	entry := listener.entry()
	entry.ServerName = listener.serverNameFor(c.Services[service], origin.Hostname())
	return origin.String(), entry, true
}

// serverNameFor returns a name that the listener has a certificate for, or "" if the probe needs no other name than its own.
// The probe of a service that takes every host names the proxy's address, while users name one of the certificates' hosts.
func (l Listener) serverNameFor(service Service, proxyHost string) string {
	if service.ProbeHost() != "*" || l.Accepts(proxyHost) {
		return ""
	}
	return fillWildcard(l.TLS[0].Hosts[0])
}

// preferred returns the first listener that fits, or else the first that does not redirect, or else the first.
func preferred(listeners []Listener, fits func(Listener) bool) Listener {
	i := slices.IndexFunc(listeners, fits)
	if i < 0 {
		i = slices.IndexFunc(listeners, func(l Listener) bool { return !l.RedirectToHTTPS })
	}
	return listeners[max(i, 0)]
}

func (l Listener) scheme() string {
	if len(l.TLS) > 0 {
		return "https"
	}
	return "http"
}

func (l Listener) entry() Entry {
	return Entry{ProxyProtocol: l.ProxyProtocol, ForwardedHTTPS: l.ServesForwardedHTTPS()}
}
