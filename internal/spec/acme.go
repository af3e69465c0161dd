package spec

import (
	"cmp"
	"net/mail"
	"net/netip"
	"slices"
	"strings"
)

const (
	letsEncrypt  = "https://acme-v02.api.letsencrypt.org/directory"
	maxACMEHosts = 1000
)

// ACME names the certificate authority that issues the certificates with acme: true.
type ACME struct {
	Email     string `json:"email,omitempty" doc:"Where the CA may write to you."`
	AgreeTOS  bool   `json:"agree_tos,omitempty" doc:"You agree to the CA's terms of service. Required."`
	Directory string `json:"directory,omitempty" doc:"The CA's directory URL. Default: Let's Encrypt's."`
	CA        string `json:"ca,omitempty" doc:"A PEM bundle on the server, to trust the directory's own certificate. Default: the system's roots."`
}

// ACMESlot is one host on one listener, whose certificate the CA issues.
type ACMESlot struct {
	Listener string `json:"listener"`
	Host     string `json:"host"`
}

// Chains returns a listener's certificates as Envoy gets them, one for each filter chain. With acme, each host
// has a certificate of its own, so that a name which the CA cannot validate holds up no other.
func (l Listener) Chains() []Certificate {
	var chains []Certificate
	for _, cert := range l.TLS {
		if !cert.ACME {
			chains = append(chains, cert)
			continue
		}
		for _, host := range cert.Hosts {
			chains = append(chains, Certificate{Hosts: []string{host}, ACME: true})
		}
	}
	return chains
}

// FilesOf returns the name under which the content of one of [Listener.Chains] is kept.
func (l Listener) FilesOf(chain Certificate) Files {
	if chain.ACME {
		return Files{ACME: ACMESlot{Listener: l.Name, Host: chain.Hosts[0]}}
	}
	return Files{Cert: chain.Cert, Key: chain.Key}
}

// ACMESlots returns each use of a certificate from the CA.
func (c *Config) ACMESlots() []ACMESlot {
	var slots []ACMESlot
	for _, l := range c.Listeners {
		for _, host := range l.acmeHosts() {
			slots = append(slots, ACMESlot{Listener: l.Name, Host: host})
		}
	}
	return slots
}

// ACMEHosts returns the hosts that get their certificate from the CA, in order. A nil config has none.
func (c *Config) ACMEHosts() []string {
	if c == nil {
		return nil
	}
	var hosts []string
	for _, l := range c.Listeners {
		hosts = append(hosts, l.acmeHosts()...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func (l Listener) acmeHosts() []string {
	var hosts []string
	for _, cert := range l.TLS {
		if cert.ACME {
			hosts = append(hosts, cert.Hosts...)
		}
	}
	return hosts
}

// TakesChallenge reports whether the CA's request for a host can come to the proxies of a group.
func (c *Config) TakesChallenge(group, host string) bool {
	listeners := c.ListenersOf(group)
	hasHost := func(l Listener) bool { return slices.Contains(l.acmeHosts(), host) }
	return slices.ContainsFunc(listeners, hasHost) && slices.ContainsFunc(listeners, Listener.isPlain)
}

func (l Listener) isPlain() bool { return len(l.TLS) == 0 }

// TakesHost reports whether requests for a host name can reach the service.
func (s Service) TakesHost(host string) bool { return matchesHost(s.Hosts, host) }

func (a *ACME) normalize() { a.Directory = cmp.Or(a.Directory, letsEncrypt) }

// acme checks the top-level key, and what it takes to use it.
func (v *validator) acme(c *Config) {
	if len(c.ACMEHosts()) > maxACMEHosts {
		v.Addf("listeners", "at most %d hosts may have acme: true", maxACMEHosts)
	}
	for i, l := range c.Listeners {
		for j, cert := range l.TLS {
			if cert.ACME {
				v.acmeUse(item(item("listeners", i)+".tls", j)+".acme", c, l)
			}
		}
	}
	if c.ACME == nil {
		return
	}

	if !c.ACME.AgreeTOS {
		v.Addf("acme.agree_tos", "must be true: the CA issues nothing until you agree to its terms of service")
	}
	if directory, ok := parseHTTPURL(c.ACME.Directory); !ok || directory.Scheme != "https" {
		v.Addf("acme.directory", "must be an https URL, like %s", letsEncrypt)
	}
	if email := c.ACME.Email; email != "" {
		if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email {
			v.Addf("acme.email", "%q is not an address like ops@example.com", email)
		}
	}
}

func (v *validator) acmeUse(field string, c *Config, l Listener) {
	if c.ACME == nil {
		v.Addf(field, "needs the top-level key acme: {agree_tos: true}, by which you agree to the CA's terms of service")
	}

	isPlainSibling := func(other Listener) bool { return other.isPlain() && l.sharesProxiesWith(other) }
	if !slices.ContainsFunc(c.Listeners, isPlainSibling) {
		v.Addf(field, "needs a listener without tls on the same proxies, because the CA checks each name on port 80; "+
			`add {name: http, address: ":80", redirect_to_https: true}`)
	}
}

// acmeCertificate checks an entry of tls that has acme: true.
func (v *validator) acmeCertificate(field, listener string, cert Certificate) {
	if cert.Cert != "" || cert.Key != "" {
		v.Addf(field, "takes either acme, or cert and key")
	}
	if len(cert.Hosts) == 0 {
		v.Addf(field, "needs hosts: the names that the CA is to certify")
	}

	for i, host := range cert.Hosts {
		at := item(field+".hosts", i)
		_, notIP := netip.ParseAddr(strings.Trim(host, "[]"))
		switch {
		case notIP == nil:
			v.Addf(at, "%s is an IP address; acme needs a host name, since clients send no SNI for an address", host)
		case strings.HasPrefix(host, "*"):
			v.Addf(at, "%s is a wildcard, which a CA does not validate over HTTP; list each host, or use cert and key", host)
		default:
			v.sniHost(at, listener, host)
		}
	}
}
