package spec

import "cmp"

// Files names files on the server: a key pair, with no Key a CA bundle, or else one plain file.
type Files struct {
	Cert  string
	Key   string
	Plain PlainFile
}

// IsPlain is false for certificates.
func (f Files) IsPlain() bool { return f.Plain != PlainFile{} }

// Name returns the path of the certificate or of the plain file.
func (f Files) Name() string { return cmp.Or(f.Cert, f.Plain.Path) }

// Secret is one use of files.
type Secret struct {
	Files
	Field string   // Where the config names them.
	Hosts []string // The names that the certificate must cover.
}

// Secrets returns every use of files.
func (c *Config) Secrets() []Secret {
	var secrets []Secret
	for i, l := range c.Listeners {
		field := item("listeners", i) + ".tls"
		for j, cert := range l.TLS {
			if cert.Cert != "" && cert.Key != "" {
				secrets = append(secrets, Secret{Files: Files{Cert: cert.Cert, Key: cert.Key}, Field: item(field, j), Hosts: cert.Hosts})
			}
		}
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
	return secrets
}
