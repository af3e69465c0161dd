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

// Certificates reads the certificate files that the config names, and serves renewed ones.
// A file that is not usable keeps its last good content, and so does one whose new certificate is out of date.
type Certificates struct {
	writer *writer
	dir    certs.Dir
	log    *slog.Logger

	problems atomic.Pointer[map[string]string] // By file: why what is on disk is not being served.
}

// List describes each file that the config names, once, in order of name.
func (c *Certificates) List(h *head.Head) []api.Certificate {
	all := []api.Certificate{}
	if h.Config == nil {
		return all
	}

	problems := c.currentProblems()
	byFile := map[string]api.Certificate{}
	for _, secret := range h.Config.Secrets() {
		if _, seen := byFile[secret.Cert]; seen {
			continue
		}
		described := api.Certificate{File: secret.Cert, Problem: problems[secret.Cert]}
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
	return all
}

func (c *Certificates) currentProblems() map[string]string {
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
	return secrets, nil
}

// reload returns a head's secrets as they are on disk now.
func (c *Certificates) reload(h *head.Head) map[spec.Files]spec.PEM {
	loaded, failed := c.dir.LoadAll(h.Config, h.Secrets)

	known := c.currentProblems()
	problems := map[string]string{}
	for files, err := range failed {
		problems[files.Cert] = err.Error()
		if known[files.Cert] != err.Error() {
			c.log.Warn("a certificate on disk is not usable; the last good one, if any, stays in service", "error", err)
		}
	}
	c.problems.Store(&problems)

	secrets := maps.Clone(h.Secrets)
	maps.Copy(secrets, loaded)
	return secrets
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
	secrets := c.reload(observed)
	if head.SameSecrets(secrets, observed.Secrets) {
		return nil
	}

	renewed := false
	err := c.writer.write(func(current *head.Head) (*change, error) {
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
