package spec

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// ReservedPrefix starts the names of the clusters in Envoy's bootstrap. Envoy
// would ACK a dynamic cluster of such a name, and ignore it.
const ReservedPrefix = "controlplane_"

// The limits on what a config holds.
const (
	maxListeners = 200
	maxServices  = 10_000
	maxGroups    = 200
	maxRoutes    = 100_000 // Matches, counted once for each host and listener.
	maxRetries   = 10
)

var (
	namePattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.%+@-]*$`)
	hostPattern = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)
)

// NameRule says in words what [ValidName] accepts.
const NameRule = "use up to 128 letters, digits and _ . - + @ %, starting with a letter, a digit or _"

// ValidName reports whether text can name a service, backend, listener, group or token.
func ValidName(text string) bool {
	return utf8.RuneCountInString(text) <= 128 && namePattern.MatchString(text) // A count in the pattern would make it slow.
}

// validator collects faults, and remembers which field took each value that must be unique.
// A method that returns a bool reports whether its field is valid.
type validator struct {
	Problems
	claims  map[claimKey]string
	routes  int
	regexes int
}

// claimKey is a value that must be unique within its scope.
type claimKey struct{ scope, value string }

// Validate returns every fault of a config whose defaults are filled in.
func (c *Config) Validate() Problems {
	v := validator{claims: map[claimKey]string{}}
	if len(c.Listeners) > maxListeners || len(c.Services) > maxServices || len(c.Groups()) > maxGroups {
		v.Addf("", "the limits are %d listeners, %d services and %d groups", maxListeners, maxServices, maxGroups)
		return v.Problems
	}
	if len(c.Listeners) == 0 {
		v.Addf("listeners", "needs at least one listener")
	}
	if len(c.Services) == 0 {
		v.Addf("services", "needs at least one service")
	}

	for i, l := range c.Listeners {
		v.listener(item("listeners", i), l, c.Listeners[:i])
	}
	v.acme(c)
	v.receivers(c)
	v.proxies(c.Proxies)
	for _, name := range Names(c.Services) {
		v.service(name, c.Services[name], c.Listeners)
		v.answers(c, name)
		if c.Services[name].CheckedBy(ByProxy) && !c.Proxies.ReadsAdmins() {
			v.Addf("services."+name+".health.by", "needs proxies.admin, where the results of the proxies' checks are read")
		}
		if c.Services[name].asksForTrial() && !c.Proxies.TakesProbes() {
			v.Addf("services."+name+".verify.before", "needs proxies.traffic, the URL through which a backend is tried")
		}
	}

	if v.routes > maxRoutes {
		v.Addf("services", "their matches, counted once for each host and listener, pass the limit of %d", maxRoutes)
	}
	if c.DefaultService != "" {
		v.oneOf("default_service", c.DefaultService, Names(c.Services))
	}
	return v.Problems
}

func (v *validator) listener(field string, l Listener, earlier []Listener) {
	v.uniqueName(field+".name", "listener", l.Name)
	repeatsBadName := l.Routes == l.Name+"_routes" && !ValidName(l.Name)
	if !repeatsBadName {
		v.uniqueName(field+".routes", "route table", l.Routes)
	}

	if v.address(field+".address", l.Address) {
		if i := slices.IndexFunc(earlier, l.collides); i >= 0 {
			v.Addf(field+".address", "the listener %s has that port on the same proxies", earlier[i].Name)
		}
	}
	for i, group := range l.Groups {
		v.name(item(field+".groups", i), group)
	}

	if l.RedirectToHTTPS && len(l.TLS) > 0 {
		v.Addf(field+".redirect_to_https", "a listener with tls would redirect to itself; put this on the plain listener")
	}
	if !slices.Contains([]string{"", "stdout", "stderr"}, l.AccessLog) && !strings.HasPrefix(l.AccessLog, "/") {
		v.Addf(field+".access_log", "must be stdout, stderr or an absolute path on the proxy")
	}
	v.transport(field, l)
	for i, cert := range l.TLS {
		v.certificate(item(field+".tls", i), l.Name, cert)
	}
}

// collides reports whether some proxy would have to bind both listeners to the same port.
func (l Listener) collides(other Listener) bool {
	a, _ := netip.ParseAddrPort(l.Address)
	b, _ := netip.ParseAddrPort(other.Address)

	sameFamily := a.Addr().Is4() == b.Addr().Is4()
	eitherIsWildcard := a.Addr().IsUnspecified() || b.Addr().IsUnspecified()
	sameIP := a.Addr() == b.Addr() || (sameFamily && eitherIsWildcard)

	return a.Port() == b.Port() && sameIP && l.sharesProxiesWith(other)
}

func (l Listener) sharesProxiesWith(other Listener) bool {
	eitherIsEverywhere := len(l.Groups) == 0 || len(other.Groups) == 0
	return eitherIsEverywhere || len(keepOnly(l.Groups, other.Groups)) > 0
}

func (v *validator) certificate(field, listener string, cert Certificate) {
	if cert.ACME {
		v.acmeCertificate(field, listener, cert)
		return
	}

	if cert.Cert == "" || cert.Key == "" {
		v.Addf(field, "needs both cert and key, or acme: true")
	}
	if len(cert.Hosts) == 0 {
		if first := v.claim(field, "sni "+listener, ""); first != "" {
			v.Addf(field, "needs hosts: %s is already the certificate for all other names", first)
		}
	}
	for i, host := range cert.Hosts {
		v.sniHost(item(field+".hosts", i), listener, host)
	}
}

func (v *validator) sniHost(field, listener, host string) {
	first := v.claim(field, "sni "+listener, host)
	valid := v.host(field, host)
	if valid && first != "" {
		v.Addf(field, "%s is already claimed by %s", host, first)
	}
}

func (v *validator) proxies(p Proxies) {
	v.origin("proxies.admin", p.Admin)
	v.origin("proxies.traffic", p.Traffic)
	for _, id := range Names(p.Nodes) {
		v.origin("proxies.nodes."+id+".admin", p.Nodes[id].Admin)
		v.origin("proxies.nodes."+id+".traffic", p.Nodes[id].Traffic)
	}
}

func (v *validator) origin(field, text string) {
	if text == "" {
		return
	}

	u, ok := parseHTTPURL(strings.ReplaceAll(text, "{peer}", "127.0.0.1"))
	isOrigin := ok && strings.Trim(u.Path, "/") == "" && u.RawQuery == "" && u.Fragment == ""
	if !isOrigin {
		v.Addf(field, "must be a URL with a scheme, a host and a port only, like http://{peer}:9901")
	}
}

// parseHTTPURL accepts an http or https URL that has a host, and no user or password.
func parseHTTPURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	if err != nil {
		return nil, false
	}
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	return u, isHTTP && u.Hostname() != "" && u.User == nil
}

// claim takes a value within a scope. It returns the field that took the value first, or "".
func (v *validator) claim(field, scope, value string) string {
	key := claimKey{scope: scope, value: value}
	first := v.claims[key]
	if first == "" {
		v.claims[key] = field
	}
	return first
}

func (v *validator) name(field, name string) bool {
	switch {
	case name == "":
		v.Addf(field, "is required")
	case !ValidName(name):
		v.Addf(field, "%q is not a valid name; %s", name, NameRule)
	}
	return ValidName(name)
}

func (v *validator) uniqueName(field, kind, name string) {
	first := v.claim(field, kind, strings.ToLower(name))
	valid := v.name(field, name)
	if valid && first != "" {
		v.Addf(field, "the name %q is already used by %s", name, first)
	}
}

func (v *validator) oneOf(field, value string, valid []string) {
	switch {
	case value == "":
		v.Addf(field, "is required; valid: %s", List(valid))
	case !slices.Contains(valid, value):
		v.Addf(field, "%q is unknown; %s", value, Suggest(value, valid))
	}
}

func (v *validator) address(field, text string) bool {
	address, err := netip.ParseAddrPort(text)
	if err == nil && address.Port() != 0 && address.Addr().Zone() == "" {
		return true
	}

	host, _, err := net.SplitHostPort(text)
	hasLetters := strings.ContainsAny(strings.ToLower(host), "abcdefghijklmnopqrstuvwxyz")
	isIPv6 := strings.Contains(host, ":")
	if err == nil && hasLetters && !isIPv6 {
		v.Addf(field, "%q is a host name; write an IP address, like 127.0.0.1:8080", host)
	} else {
		v.Addf(field, "%q is not an IP address with a port from 1 to 65535, like 127.0.0.1:8080 or [::1]:8080", text)
	}
	return false
}

func (v *validator) host(field, host string) bool {
	if !hostPattern.MatchString(host) {
		v.Addf(field, "%q is not a host name; write example.com or *.example.com, in ASCII and with no scheme or port", host)
		return false
	}
	return true
}
