package spec

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// ForwardAuth asks another server, the checker, whether each request may pass.
type ForwardAuth struct {
	URL         string   `json:"url,omitempty" doc:"The checker, as the proxies reach it. A 2xx lets a request pass."`
	CopyHeaders []string `json:"copy_headers,omitempty" doc:"Headers of the checker's reply to give to the backend. A client's own are dropped."`
	Switch
}

const maxCopyHeaders = 32

// CheckerURL is the URL of a checker, in parts.
type CheckerURL struct {
	TLS       bool
	Host      string // A name in lower case, or an IP.
	Port      uint16
	Authority string
	Target    string // The path with its query.
}

// ParseURL returns the parts of the URL, and whether the URL is valid.
func (a *ForwardAuth) ParseURL() (CheckerURL, bool) {
	u, ok := parseHTTPURL(a.URL)
	if !ok || u.Fragment != "" || strings.ContainsFunc(a.URL, func(char rune) bool { return char <= ' ' || char > '~' }) {
		return CheckerURL{}, false
	}
	e := CheckerURL{TLS: u.Scheme == "https", Host: strings.ToLower(u.Hostname()), Authority: u.Host, Target: u.RequestURI()}

	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPortOf(u)), 10, 16)
	e.Port = uint16(port)
	ip, _ := netip.ParseAddr(e.Host)
	isName := hostPattern.MatchString(strings.TrimSuffix(e.Host, ".")) && !strings.HasPrefix(e.Host, "*")
	isIP := ip.IsValid() && ip.Zone() == ""
	return e, err == nil && port != 0 && (isName || isIP)
}

func defaultPortOf(u *url.URL) string {
	if u.Scheme == "https" {
		return "443"
	}
	return "80"
}

// CheckerAddresses returns the host:port of each checker that a valid service asks, spelled like a backend's addresses.
func (s Service) CheckerAddresses() []string {
	var addresses []string
	for _, auth := range s.forwardAuths() {
		if checker, ok := auth.ParseURL(); ok { // One that is switched off has no URL.
			addresses = append(addresses, normalAddress(net.JoinHostPort(checker.Host, strconv.Itoa(int(checker.Port)))))
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// forwardAuths returns the forward_auth of the service and of each route, where it is set.
func (s Service) forwardAuths() []*ForwardAuth {
	var auths []*ForwardAuth
	if s.ForwardAuth != nil {
		auths = append(auths, s.ForwardAuth)
	}
	for _, route := range s.Routes {
		if route.ForwardAuth != nil {
			auths = append(auths, route.ForwardAuth)
		}
	}
	return auths
}

// credentialHeaders are a client's to send, even where a checker replaces them.
var credentialHeaders = []string{"authorization", "cookie"}

// checkerHeaders returns the headers that the service's backends take for a checker's word.
func (s Service) checkerHeaders() []string {
	var names []string
	for _, auth := range s.forwardAuths() {
		names = append(names, auth.CopyHeaders...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return slices.Contains(credentialHeaders, name) })
}

func (a *ForwardAuth) normalize() {
	if a == nil {
		return
	}
	replaceEach(a.CopyHeaders, strings.ToLower)
	if len(a.CopyHeaders) == 0 {
		a.CopyHeaders = nil
	}
}

func (v *validator) forwardAuth(field string, a *ForwardAuth) {
	if a == nil || v.switchedOff(field, a, &ForwardAuth{Switch: a.Switch}) {
		return
	}
	if _, ok := a.ParseURL(); !ok { // The URL is not quoted, since it may hold a password.
		v.Addf(field+".url", "must be a URL like http://127.0.0.1:4180/oauth2/auth, in ASCII and with no user, password, space or #")
	}
	if len(a.CopyHeaders) > maxCopyHeaders {
		v.Addf(field+".copy_headers", "has more than the limit of %d headers", maxCopyHeaders)
		return
	}
	for i, name := range a.CopyHeaders {
		at := item(field+".copy_headers", i)
		if slices.Contains(a.CopyHeaders[:i], name) {
			v.Addf(at, "%s is given twice", name)
		} else {
			v.endToEndHeader(at, name)
		}
	}
}
