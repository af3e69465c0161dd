package spec

import "cmp"

// Files names files on the server: a key pair, with no Key a CA bundle, or else one plain file.
// A key pair from a CA has no file, and is named by its slot.
type Files struct {
	Cert  string
	Key   string
	Plain PlainFile
	ACME  ACMESlot
}

// IsPlain is false for certificates.
func (f Files) IsPlain() bool { return f.Plain != PlainFile{} }

// Name returns the path of the certificate or of the plain file, or acme:HOST.
func (f Files) Name() string {
	if f.ACME.Host != "" {
		return "acme:" + f.ACME.Host
	}
	return cmp.Or(f.Cert, f.Plain.Path)
}

// IsBundle is true for a CA bundle.
func (f Files) IsBundle() bool { return f.Cert != "" && f.Key == "" }

// Secret is one use of files.
type Secret struct {
	Files
	Field string   // Where the config names them.
	Hosts []string // The names that the certificate must cover.
}

// Secrets returns every use of files. Callers share the result, and must not change it.
func (c *Config) Secrets() []Secret { return c.known().secrets.get("", c.findSecrets) }

func (c *Config) findSecrets() []Secret {
	var secrets []Secret
	for i, l := range c.Listeners {
		field := item("listeners", i) + ".tls"
		for j, cert := range l.TLS {
			if cert.Cert != "" && cert.Key != "" {
				secrets = append(secrets, Secret{Files: Files{Cert: cert.Cert, Key: cert.Key}, Field: item(field, j), Hosts: cert.Hosts})
			}
		}
	}

	if c.ACME != nil && c.ACME.CA != "" {
		secrets = append(secrets, Secret{Files: Files{Cert: c.ACME.CA}, Field: "acme.ca"})
	}

	for _, name := range Names(c.Services) {
		tls := c.Services[name].UpstreamTLS
		if tls == nil {
			continue
		}
		field := "services." + name + ".upstream_tls"
		if tls.CA != "" {
			secrets = append(secrets, Secret{Files: Files{Cert: tls.CA}, Field: field + ".ca"})
		}
		if tls.Cert != "" && tls.Key != "" {
			secrets = append(secrets, Secret{Files: Files{Cert: tls.Cert, Key: tls.Key}, Field: field + ".cert"})
		}
	}

	for field, policies := range c.allPolicies() {
		secrets = append(secrets, policies.plainFiles(field)...)
	}
	return append(secrets, c.receiverFiles()...)
}
