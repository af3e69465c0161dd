package spec

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const minCheckInterval = 100 * time.Millisecond

var kubernetesNamePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func countTrue(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

func (v *validator) backend(field string, b Backend) {
	if strings.HasPrefix(b.Cluster, ReservedPrefix) {
		v.Addf(field+".cluster", "names that start with %s belong to Envoy's bootstrap; set another", ReservedPrefix)
	}
	v.uniqueName(field+".cluster", "cluster", b.Cluster)

	sources := countTrue(len(b.Static) > 0, b.Registry != "", b.DNS != "", b.SRV != "", b.Kubernetes != nil, b.Nacos != nil)
	switch {
	case sources != 1:
		v.Addf(field, `needs one source of instances: static, registry, dns, srv, kubernetes or nacos, like static: ["127.0.0.1:8080"]`)
	case len(b.Static) > MaxInstances:
		v.Addf(field+".static", "passes the limit of %d instances", MaxInstances)
		return
	case b.Registry != "":
		v.name(field+".registry", b.Registry)
	case b.DNS != "":
		v.hostPort(field+".dns", b.DNS)
	case b.SRV != "" && !isDomain(b.SRV):
		v.Addf(field+".srv", "%q is not a name like _http._tcp.example.com", b.SRV)
	case b.Kubernetes != nil:
		v.kubernetes(field+".kubernetes", *b.Kubernetes)
	case b.Nacos != nil:
		v.nacos(field+".nacos", *b.Nacos)
	}

	for i, address := range b.Static {
		at := item(field+".static", i)
		if v.hostPort(at, address) && v.claim(at, field, address) != "" {
			v.Addf(at, "%s is listed twice", address)
		}
	}
}

// isDomain refuses a name of digits and dots alone, which is a mistyped IP address.
func isDomain(name string) bool {
	if !hostPattern.MatchString(strings.TrimSuffix(name, ".")) {
		return false
	}
	isWildcard := name[0] == '*'
	isNumeric := strings.Trim(name, "0123456789.") == ""
	return !isWildcard && !isNumeric && len(name) < 255
}

func (v *validator) hostPort(field, text string) bool {
	host, digits, _ := net.SplitHostPort(text)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	ip, ipErr := netip.ParseAddr(host)

	validPort := portErr == nil && port != 0
	validHost := (ipErr == nil || isDomain(host)) && ip.Zone() == ""
	if !validPort || !validHost {
		v.Addf(field, "%q is not a host with a port from 1 to 65535, like 127.0.0.1:8080, [::1]:8080 or app.internal:8080", text)
		return false
	}
	return true
}

func (v *validator) kubernetes(field string, k Kubernetes) {
	v.kubernetesName(field+".namespace", k.Namespace)
	v.kubernetesName(field+".service", k.Service)
	if k.Port != "" {
		v.kubernetesName(field+".port", k.Port)
	}
}

func (v *validator) kubernetesName(field, name string) {
	if !kubernetesNamePattern.MatchString(name) {
		v.Addf(field, "%q is not a name in Kubernetes, which has lower-case letters, digits and -", name)
	}
}

func (v *validator) nacos(field string, n Nacos) {
	if _, ok := parseHTTPURL(n.Server); !ok {
		v.Addf(field+".server", "must be a URL with no password, like http://nacos:8848")
	}
	if n.Service == "" {
		v.Addf(field+".service", "is required")
	}
	if (n.Username == "") != (n.PasswordFile == "") {
		v.Addf(field, "a login needs both username and password_file")
	}
}

func (v *validator) balance(field string, s Service) {
	if s.Balance != "" {
		v.oneOf(field+".balance", string(s.Balance), []string{string(RoundRobin), string(LeastRequest), string(Hash)})
	}
	if s.MinCapacity != nil && *s.MinCapacity > 100 {
		v.Addf(field+".min_capacity", "is a percentage, from 0 to 100")
	}

	on := s.HashOn
	switch {
	case on == nil:
	case s.Balance == RoundRobin || s.Balance == LeastRequest:
		v.Addf(field+".hash_on", "has no effect with the balance %s", s.Balance)
	case countTrue(on.Header != "", on.Cookie != "", on.Query != "") != 1:
		v.Addf(field+".hash_on", "needs one of header, cookie and query")
	case on.Query == "" && !httpguts.ValidHeaderFieldName(on.Header+on.Cookie):
		v.Addf(field+".hash_on", "%q is not the name of a header or cookie", on.Header+on.Cookie)
	}
}

func (v *validator) health(field string, h Health, protocol Protocol) {
	v.oneOf(field+".by", string(h.By), []string{string(ByControlPlane), string(ByProxy)})
	if countTrue(h.Path != "", h.TCP, h.GRPC) > 1 {
		v.Addf(field, "takes one of path, tcp and grpc")
	}
	v.healthPath(field+".path", h.Path)
	v.healthPath(field+".live_path", h.LivePath)
	v.healthHost(field+".host", h.Host)
	v.requestHeaders(field+".headers", h.Headers)
	if h.Port > 65535 {
		v.Addf(field+".port", "must be at most 65535")
	}
	if time.Duration(h.Interval) < minCheckInterval {
		v.Addf(field+".interval", "must be at least %s", minCheckInterval)
	}
	if h.By == ByProxy && (h.LivePath != "" || h.Port != 0) {
		v.Addf(field+".by", "only the control plane's checks take live_path and port")
	}
	if h.By == ByProxy && h.GRPC && protocol == HTTP {
		v.Addf(field+".grpc", "a proxy's gRPC check needs the protocol grpc or http2")
	}
}

func (v *validator) healthHost(field, text string) {
	if text == "" {
		return
	}

	host := text
	if name, port, err := net.SplitHostPort(text); err == nil {
		if _, err := strconv.ParseUint(port, 10, 16); err == nil {
			host = name
		}
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		host = text[1 : len(text)-1]
	}

	ip, err := netip.ParseAddr(host)
	isIP := err == nil && ip.Zone() == "" && ip.Is6() == strings.HasPrefix(text, "[")
	isName := hostPattern.MatchString(host) && !strings.ContainsAny(text, "*[")
	if !isIP && !isName {
		v.Addf(field, "%q is not a host like example.com or example.com:8080, in ASCII and with no scheme or wildcard", text)
	}
}

func (v *validator) healthPath(field, path string) {
	if path == "" {
		return
	}

	_, err := url.ParseRequestURI(path)
	if err != nil || !strings.HasPrefix(path, "/") || strings.Contains(path, " ") {
		v.Addf(field, "%q must be a URL's path that starts with /", path)
	}
}
