package control

import (
	"context"
	"log/slog"
	"maps"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

const certificateInterval = time.Second

// Certificates reads the certificates and plain files that the config names, and serves renewed ones.
// A file that is not usable keeps its last good content, and so does one whose new certificate is out of date.
type Certificates struct {
	writer *writer
	dir    certs.Dir
	acme   acmeCertificates
	log    *slog.Logger

	problems atomic.Pointer[map[spec.Files]string] // Why what is on disk is not being served.
}

// List describes each certificate that the config names, once: the files in order of name, and then those from the CA.
func (c *Certificates) List(h *head.Head) []api.Certificate {
	all := []api.Certificate{}
	if h.Config == nil {
		return all
	}

	problems := c.currentProblems()
	byFile := map[string]api.Certificate{}
	for _, secret := range h.Config.Secrets() {
		if secret.IsPlain() || byFile[secret.Cert].Problem != "" {
			continue
		}
		if _, seen := byFile[secret.Cert]; seen && problems[secret.Files] == "" {
			continue
		}
		described := api.Certificate{File: secret.Cert, Problem: problems[secret.Files]}
		if content, served := h.Secrets[secret.Files]; served {
			described.Expires = new(certs.Expiry(content))
			if err := certs.CheckStarted(secret.Files, content); err != nil && described.Problem == "" {
				described.Problem = err.Error()
			}
		}
		byFile[secret.Cert] = described
	}

	for _, file := range spec.Names(byFile) {
		all = append(all, byFile[file])
	}
	return append(all, c.acme.list(h)...)
}

// FileProblems describes each plain file that the config names and that is not usable, in the config's order.
func (c *Certificates) FileProblems(h *head.Head) []api.FileProblem {
	if h.Config == nil {
		return nil
	}

	var all []api.FileProblem
	problems := maps.Clone(c.currentProblems())
	for _, secret := range h.Config.Secrets() {
		if problem := problems[secret.Files]; problem != "" && secret.IsPlain() {
			_, served := h.Secrets[secret.Files]
			all = append(all, api.FileProblem{File: secret.Name(), Problem: problem, LastGood: served})
			delete(problems, secret.Files)
		}
	}
	return all
}

func (c *Certificates) currentProblems() map[spec.Files]string {
	if problems := c.problems.Load(); problems != nil {
		return *problems
	}
	return nil
}

// load returns the secrets for a new config. Those of the current config stay
// too, so that it can be restored after its files have gone.
func (c *Certificates) load(current *head.Head, config *spec.Config) (map[spec.Files]spec.PEM, error) {
	secrets := map[spec.Files]spec.PEM{}
	if current.Config != nil {
		for _, secret := range current.Config.Secrets() {
			if content, served := current.Secrets[secret.Files]; served {
				secrets[secret.Files] = content
			}
		}
	}

	loaded, failed := c.dir.LoadAll(config, current.Secrets)
	maps.Copy(secrets, loaded)
	for files, err := range failed {
		lastGood, known := current.Secrets[files]
		if !known {
			return nil, err
		}
		secrets[files] = lastGood
	}
	return secrets, c.acme.addTo(secrets, current, config)
}

// reload returns a head's secrets as they are on disk now, and as the CA has issued them.
func (c *Certificates) reload(h *head.Head) (map[spec.Files]spec.PEM, error) {
	loaded, failed := c.dir.LoadAll(h.Config, h.Secrets)

	known := c.currentProblems()
	problems := map[spec.Files]string{}
	for files, err := range failed {
		problems[files] = err.Error()
		if known[files] != err.Error() {
			what := "certificate"
			if files.IsPlain() {
				what = "file"
			}
			c.log.Warn("a "+what+" on disk is not usable; the last good one, if any, stays in service", "error", err)
		}
	}
	c.problems.Store(&problems)

	secrets := maps.Clone(h.Secrets)
	maps.Copy(secrets, loaded)
	return secrets, c.acme.addTo(secrets, h, h.Config)
}

// watch serves renewed certificates, until ctx ends. It polls, since tools replace
// files by rename, by symlink and over network mounts, and no one kind of watch follows all that.
func (c *Certificates) watch(ctx context.Context) {
	logError := loop.ErrorLogger(c.log, "cannot renew the certificates")
	loop.Every(ctx, certificateInterval, func() { logError(c.renew()) })
}

func (c *Certificates) renew() error {
	observed := c.writer.Head()
	if observed.Config == nil {
		return nil
	}
	secrets, err := c.reload(observed)
	if err != nil || head.SameSecrets(secrets, observed.Secrets) {
		return err
	}

	renewed := false
	err = c.writer.write(func(current *head.Head) (*change, error) {
		if current.Config != observed.Config {
			return nil, nil // An apply came between, and has read the files itself.
		}
		renewed = true
		next := current.Copy()
		next.Secrets = secrets
		return &change{next: next}, next.Build(snapshot.Input{})
	})
	if err == nil && renewed {
		c.log.Info("renewed certificates published", "version", observed.Version())
	}
	return err
}
