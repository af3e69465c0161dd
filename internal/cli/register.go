package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// readyPoll is how often an application that is not ready is asked again.
const readyPoll = 100 * time.Millisecond

// registrar keeps one instance in the registry.
type registrar struct {
	session
	api.Register
	registry   string
	id         string
	readyPath  string
	ttl        time.Duration
	timeout    time.Duration
	command    []string // Empty if the application runs beside this process.
	lastReport string
}

func registerCommand() *cobra.Command {
	var r registrar
	cmd := &cobra.Command{
		Use:     "register NAME --address ADDR [-- COMMAND...]",
		Short:   "Run an application, and register it as an instance while it is ready",
		GroupID: Instances,
		Args: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			nameOnly := dash == -1 && len(args) == 1
			nameThenCommand := dash == 1
			if !nameOnly && !nameThenCommand {
				return errors.New("give the registry's name, and any command after --")
			}
			return nil
		},
		Long: `Run an application, register it as an instance when it is ready, and send heartbeats.
The instance joins each backend that has "registry: NAME" in the config.

On SIGTERM or SIGINT this command deregisters the instance, waits until every proxy has ACKed that and
100 ms more, and only then passes the signal on. So the application gets no new request while it shuts down.
A second signal is passed on at once. The exit code is that of COMMAND.

With no COMMAND, it does the same for an application that you start yourself.`,
		Example: "  controlplane register shop-green --address 10.0.0.5:8080 --ready-path /ready -- ./shop",
	}
	flags := cmd.Flags()
	flags.StringVar(&r.Address, "address", "", "the instance's `ADDR` as IP:port, as the proxies reach it")
	flags.StringVar(&r.id, "id", "", "the instance's `ID` (default: the address)")
	flags.StringVar(&r.readyPath, "ready-path", "",
		"the instance is ready while this `PATH` answers 2xx (default: while its port accepts connections)")
	flags.DurationVar(&r.ttl, "ttl", api.DefaultTTL,
		"how long the instance stays registered without a heartbeat; three heartbeats are sent in that time")
	flags.IntVar(&r.Weight, "weight", 1, "the instance's load balancing weight in its backend")
	flags.StringVar(&r.Zone, "zone", "", "the instance's `ZONE`; it is only displayed")
	flags.DurationVar(&r.timeout, "timeout", api.DefaultTimeout,
		"how long to wait for the proxies before the signal is passed on anyway; 0 means do not wait")
	_ = cmd.MarkFlagRequired("address") // It fails only for a name that is no flag.
	return remote(cmd, func(s session) error {
		r.session = s
		r.registry = s.args[0]
		r.command = s.args[1:]
		r.id = cmp.Or(r.id, r.Address)
		r.TTL = new(spec.Duration(r.ttl))
		r.Run = rand.Text()
		return r.run()
	})
}

func (r *registrar) run() error {
	if r.ttl < api.MinTTL {
		return api.BadRequest.Errorf("--ttl must be at least %s", api.MinTTL)
	}
	if r.readyPath != "" && r.readyPath[0] != '/' {
		return api.BadRequest.Errorf("--ready-path must start with /")
	}

	// The first heartbeat shows a mistake before the application starts. A server that is down does not delay the start.
	hasCommand := len(r.command) > 0
	err := r.sendHeartbeat(!hasCommand && r.isReady())
	problem, isProblem := errors.AsType[*api.Problem](err)
	if isProblem && problem.Status < http.StatusInternalServerError {
		return problem
	}

	app, err := startApplication(r.command)
	if err != nil {
		return errors.Join(err, r.deregister(r.ctx, false))
	}

	running, stop := context.WithCancel(r.ctx) // r.ctx ends at the first signal.
	defer stop()
	go func() {
		<-app.ended
		stop()
	}()
	r.sendHeartbeats(running)

	err = r.deregister(app.waitContext, !app.hasEnded())
	if !hasCommand {
		return err
	}
	if err != nil {
		r.report("not deregistered for certain, so requests may fail: " + err.Error())
	}
	return app.stop()
}

// sendHeartbeats runs until ctx ends. It lets a heartbeat finish before it returns, so that none arrives after the deregistration.
func (r *registrar) sendHeartbeats(ctx context.Context) {
	interval := r.ttl / 3
	sentAt := time.Now()
	ready := false
	misses := 0
	for ctx.Err() == nil {
		wasReady := ready
		if r.isReady() {
			ready = true
			misses = 0
		} else {
			misses++
		}
		if misses > 1 { // One miss may be only a pause for garbage collection.
			ready = false
		}

		due := ready != wasReady || time.Since(sentAt) >= interval
		if due && ctx.Err() == nil {
			sentAt = time.Now()
			if err := r.sendHeartbeat(ready); err != nil {
				sentAt = sentAt.Add(-r.ttl / 4) // The next try comes sooner.
			}
		}

		pause := min(time.Until(sentAt.Add(interval)), 2*time.Second)
		if misses > 0 {
			pause = readyPoll
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (r *registrar) sendHeartbeat(ready bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), min(r.ttl, 3*time.Second))
	defer cancel()
	r.Ready = &ready
	reply, err := r.client.Register(ctx, r.registry, r.id, r.Register)
	switch {
	case err != nil:
		r.report("no heartbeat: " + err.Error())
	case len(reply.Services) == 0:
		r.report(fmt.Sprintf("no backend has registry: %s, so it gets no traffic", r.registry))
	case ready:
		r.report("ready, and registered for " + spec.List(reply.Services))
	default:
		r.report("not ready")
	}
	return err
}

func (r *registrar) deregister(ctx context.Context, awaitProxies bool) error {
	var err error
	if awaitProxies {
		_, err = r.client.DeregisterAndWait(ctx, r.registry, r.id, r.timeout)
	} else {
		_, err = r.client.Deregister(ctx, r.registry, r.id)
	}
	if err != nil {
		return err
	}

	r.report("deregistered")
	return nil
}

func (r *registrar) isReady() bool {
	timeout := min(r.ttl/3, 2*time.Second)
	if r.readyPath == "" {
		conn, err := net.DialTimeout("tcp", r.Address, timeout)
		return err == nil && conn.Close() == nil
	}

	probe := http.Client{
		Timeout:       timeout,
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := probe.Get("http://" + r.Address + r.readyPath)
	return err == nil && response.Body.Close() == nil && response.StatusCode/100 == 2
}

// report prints each change once. It uses stderr, because the standard output belongs to the application.
func (r *registrar) report(text string) {
	if text != r.lastReport {
		r.lastReport = text
		fmt.Fprintf(r.cmd.ErrOrStderr(), "controlplane: %s: %s\n", printable(r.Address), printable(text))
	}
}
