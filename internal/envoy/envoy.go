// Package envoy runs one Envoy as a proxy of the fleet: it starts it, and stops it without losing a request.
// Once that Envoy serves, nothing that the server does or fails to do ends it.
package envoy

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/xds"
)

// Options configures a proxy.
type Options struct {
	Path      string   // Of Envoy's program: see [Find].
	Args      []string // Further flags for Envoy: see [CheckArgs].
	Bootstrap snapshot.Bootstrap
	TLS       *tls.Config // For the xDS port, or nil.
	// StandbyDir is where a standby in this process keeps its copy, or "" for none.
	StandbyDir string
	// DrainTimeout is how long open requests may take after the order to stop.
	DrainTimeout time.Duration
	// Hurry ends that wait early.
	Hurry <-chan struct{}
	Log   *slog.Logger
}

// proxy is one run of Envoy.
type proxy struct {
	Options
	server  *serverLink
	admin   *admin
	process *process

	bootstrapFile string
}

// Run runs Envoy until ctx ends, and then stops it in good order. If Envoy ends by itself, the error is an [*Exit].
func Run(ctx context.Context, o Options) error {
	secret := rand.Text()
	o.Bootstrap.Process = release.ProcessName(secret)
	p := &proxy{Options: o, server: &serverLink{Options: o, secret: secret}, admin: newAdmin(o.Bootstrap)}

	dir, err := os.MkdirTemp("", "controlplane-envoy-")
	if err != nil {
		return fmt.Errorf("make a folder for the bootstrap: %w; set TMPDIR to one that can be written", err)
	}
	defer os.RemoveAll(dir)

	if err := p.checkStart(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if p.StandbyDir != "" {
		stopStandby, err := p.startStandby(dir)
		if err != nil {
			return err
		}
		defer stopStandby()
	}
	p.bootstrapFile = filepath.Join(dir, "envoy.yaml")
	if err := p.startEnvoy(); err != nil {
		return err
	}

	failure := p.supervise(ctx)
	if p.process.hasEnded() && ctx.Err() == nil {
		return p.process.exit() // It stays on the roster, so that a crash does not go unseen.
	}
	if err := p.stop(); err != nil {
		return err
	}
	return failure
}

func (p *proxy) startEnvoy() error {
	bootstrap, err := p.Bootstrap.YAML()
	if err != nil {
		return err
	}
	if err := os.WriteFile(p.bootstrapFile, bootstrap, 0o600); err != nil { // It may hold a token.
		return fmt.Errorf("write the bootstrap: %w", err)
	}

	p.process, err = startProcess(p.Path, commandLine(p.bootstrapFile, p.Args))
	if err != nil {
		return err
	}
	p.Log.Info("Envoy started", "node", p.Bootstrap.Node, "pid", p.process.pid(), "admin", p.Bootstrap.Admin)
	return nil
}

// supervise returns when ctx or Envoy has ended, or with the reason why Envoy cannot start to serve.
func (p *proxy) supervise(ctx context.Context) error {
	ctx, cancel := p.process.whileRunning(ctx)
	defer cancel()
	if err := p.awaitServing(ctx); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// stop drains Envoy, ends it, and only then takes it off the roster. Until then, releases and drains still count its requests.
func (p *proxy) stop() error {
	p.Log.Info("stopping")
	p.server.tryToNotify(xds.Stopping)
	p.drain()

	diedEarly := p.process.hasEnded()
	p.process.terminate()
	p.server.leaveRoster()
	if diedEarly {
		return p.process.exit()
	}
	return nil
}
