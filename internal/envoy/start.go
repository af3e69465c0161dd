package envoy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/standby"
)

// credentialsInterval is how often the credentials are checked while Envoy waits for its first config.
const credentialsInterval = time.Second

// checkStart finds what can be found wrong before Envoy runs. A server that is down is not wrong.
func (p *proxy) checkStart(ctx context.Context) error {
	listener, err := net.Listen("tcp", p.Bootstrap.Admin)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("the admin's address %s is already in use; stop the program that has it, or choose another with --admin", p.Bootstrap.Admin)
	}
	if err != nil {
		return fmt.Errorf("%w; check --admin", err)
	}
	_ = listener.Close() // Envoy says so if it cannot have the port after all.

	return p.server.checkCredentials(ctx)
}

// awaitServing waits until Envoy has its first config, or ctx ends. It returns the reason if Envoy can never serve that config.
func (p *proxy) awaitServing(ctx context.Context) (failure error) {
	checkedAt := time.Now()
	loop.Until(ctx, func() bool {
		var refusal error
		if time.Since(checkedAt) >= credentialsInterval {
			refusal = p.server.checkCredentials(ctx)
			checkedAt = time.Now()
		}

		// This is read last, so that an Envoy which has just got its config from a standby is not stopped for a refusal.
		state, err := p.admin.startup(ctx)
		if err != nil {
			return false
		}
		_ = os.Remove(p.bootstrapFile) // Envoy has read it, and a kill -9 must not leave its token behind.

		switch {
		case len(state.unbound) > 0:
			failure = fmt.Errorf("%s; stop the program that has the port, or change the listener's address", strings.Join(state.unbound, "; "))
		case state.serving && len(state.listeners) == 0:
			p.Log.Warn(`Envoy has its config, and no listener from it; "controlplane nodes" says why`, "group", p.Bootstrap.Group)
		case state.serving:
			p.Log.Info("Envoy is serving", "listeners", strings.Join(state.listeners, ","))
		case refusal != nil:
			failure = refusal
		default:
			return false
		}
		return true
	})
	return failure
}

// startStandby runs a standby in this process, and points the bootstrap at it. Its socket is in dir, which no other user can enter.
func (p *proxy) startStandby(dir string) (stop func(), err error) {
	o := p.Bootstrap
	local, err := standby.Open(standby.Options{Group: o.Group, Dir: p.StandbyDir, Servers: o.XDS, Token: o.Token, TLS: p.TLS, Log: p.Log})
	if err != nil {
		return nil, err
	}
	socket := filepath.Join(dir, "standby")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, fmt.Errorf("the standby's socket: %w; set TMPDIR to a shorter path than %s", err, os.TempDir())
	}
	p.Bootstrap.Standby = "unix:" + socket

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := local.Serve(ctx, listener); err != nil {
			p.Log.Error("the standby has stopped; Envoy goes on without it", "error", err)
		}
	}()
	return func() {
		cancel()
		<-done
	}, nil
}
