package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// The scenarios.
const (
	switching    = "switch"
	endpoint     = "endpoint"
	reconnecting = "reconnect"
	churning     = "churn"
	faulty       = "faulty"
)

var scenarios = []string{switching, faulty, endpoint, reconnecting, churning}

// sample is one run of a scenario.
type sample struct {
	lastACK   time.Duration // Until the fleet has written it.
	answer    time.Duration // Until the caller has the receipt.
	serverCPU time.Duration // Until the server and the fleet have settled.
	fleetCPU  time.Duration // Likewise.
	kilobytes float64       // What each proxy has read.
}

func (r *rig) play(scenario string) (sample, error) {
	serverBefore := cpu(r.own...)
	fleetBefore := cpu(r.fleet)
	readBefore := bytesRead(r.fleet)

	var s sample
	var err error
	switch scenario {
	case switching:
		s, err = r.timeSwitch("wait=acked")
	case endpoint:
		s, err = r.time(eds, r.changeEndpoint)
	case reconnecting:
		s, err = r.time(everything, func() error { return r.tell("Reconnect", r.proxies) })
	case faulty:
		s, err = r.timeFaultySwitch()
	case churning:
		s, err = r.timeChurnedSwitch()
	default:
		err = fmt.Errorf("there is no scenario %q", scenario)
	}

	settle(r.processes...)
	s.serverCPU = cpu(r.own...) - serverBefore
	s.fleetCPU = cpu(r.fleet) - fleetBefore
	s.kilobytes = float64(bytesRead(r.fleet)-readBefore) / float64(r.proxies) / 1000
	return s, err
}

// time measures from a trigger until the whole fleet has reached a goal.
func (r *rig) time(goal int, trigger func() error) (sample, error) {
	if err := r.tell("Race", goal); err != nil {
		return sample{}, err
	}

	start := time.Now()
	if err := trigger(); err != nil {
		return sample{}, err
	}
	answer := time.Since(start)

	end, err := r.await()
	return sample{lastACK: end.Sub(start), answer: answer}, err
}

func (r *rig) timeSwitch(query string) (sample, error) {
	return r.time(rds, func() error {
		_, err := r.flip(query)
		return err
	})
}

func (r *rig) timeFaultySwitch() (sample, error) {
	if err := r.tell("Fault", true); err != nil {
		return sample{}, err
	}
	s, err := r.timeSwitch("on_failure=hold")
	return s, errors.Join(err, r.tell("Fault", false))
}

func (r *rig) timeChurnedSwitch() (sample, error) {
	ctx, stop := context.WithCancel(r.ctx)
	var churn errgroup.Group
	churn.Go(func() error { return r.churn(ctx) })
	time.Sleep(200 * time.Millisecond) // The switch is to meet churn that is under way.

	s, err := r.timeSwitch("wait=acked")
	stop()
	return s, errors.Join(err, churn.Wait())
}

// churn changes an endpoint at once, and then each second, in which it also reconnects 5% of the fleet.
func (r *rig) churn(ctx context.Context) error {
	const ticksPerSecond = 5
	tick := time.Tick(time.Second / ticksPerSecond)
	for n := 0; ; n++ {
		if err := r.tell("Reconnect", max(1, r.proxies/100)); err != nil {
			return err
		}
		if n%ticksPerSecond == 0 {
			if err := r.changeEndpoint(); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
	}
}
