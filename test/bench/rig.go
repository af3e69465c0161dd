package main

import (
	"context"
	"errors"
	"fmt"
	"net/rpc"
	"os"
	"os/exec"
	"time"
)

// rig is a server and its simulated fleet.
type rig struct {
	*server
	size
	fleet *exec.Cmd
	calls *rpc.Client

	probePort  string // If it is set, the proxies answer probes there.
	idleMemory int    // The server's, before the fleet connected.
	dropped    int64  // The streams that have ended unplanned.
}

// newRig starts a server with no fleet yet. The flags are for a real one.
func newRig(ctx context.Context, o options, name string, proxies int, c config, flags ...string) (*rig, error) {
	s, err := startServer(ctx, o, name, c.String(), flags...)
	if err != nil {
		return nil, err
	}
	if err := s.changeEndpoint(); err != nil {
		s.close()
		return nil, err
	}
	return &rig{server: s, size: size{proxies, c.services}}, nil
}

// connect starts the fleet, and returns once it has everything.
func (r *rig) connect() error {
	r.idleMemory = memory(r.own...)

	r.fleet = r.command(os.Args[0], "fleet")
	in, _ := r.fleet.StdinPipe() // Start fails if these do.
	out, _ := r.fleet.StdoutPipe()
	if err := r.start(r.fleet); err != nil {
		return err
	}
	r.calls = rpc.NewClient(pipes{out, in})

	setup := Setup{Addresses: r.xds, Proxies: r.proxies, Services: r.services, ProbePort: r.probePort}
	if err := r.tell("Start", setup); err != nil {
		return err
	}
	_, err := r.await()
	return err
}

// tell calls a method of the [Fleet].
func (r *rig) tell(method string, argument any) error {
	return r.calls.Call("Fleet."+method, argument, nil)
}

// await returns the time of the last ACK of the fleet's race.
func (r *rig) await() (time.Time, error) {
	var outcome Outcome
	if err := r.calls.Call("Fleet.Await", patience, &outcome); err != nil {
		return time.Time{}, fmt.Errorf("%s: %w\n%s", r.name, err, r.endOfLog())
	}
	r.dropped = outcome.Dropped
	return outcome.LastACK, nil
}

// rigs are compared with each other.
type rigs []*rig

// startRigs starts each of the named servers, and then a fleet for each.
// It returns those that work even if another has failed, so the caller must close them in any case.
func startRigs(ctx context.Context, o options, names []string, proxies int, c config) (rigs, error) {
	var started rigs
	var failures error
	for _, name := range names {
		r, err := newRig(ctx, o, name, proxies, c)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		started = append(started, r)
	}

	var connected rigs
	for _, r := range started {
		if err := r.connect(); err != nil {
			failures = errors.Join(failures, err)
			r.close()
			continue
		}
		connected = append(connected, r)
	}
	return connected, failures
}

func (all rigs) close() {
	for _, r := range all {
		r.close()
	}
}

func (all rigs) settle() {
	var processes []*exec.Cmd
	for _, r := range all {
		processes = append(processes, r.processes...)
	}
	settle(processes...)
}
