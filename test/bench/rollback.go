package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"example.com/controlplane/internal/rollout"
)

const (
	rollbackProxies = 10
	// Each rollout rises by 1% after each bake, so it runs for at least 99 s.
	rolloutBake = time.Second
)

// rollbackTimes is the milliseconds from a call to its durable receipt.
type rollbackTimes struct {
	atRest, busy   series
	stepsPerSecond float64 // Of all the rollouts together.
}

// measureRollback rolls one service back at rest, and while rollouts of other services take their steps.
// The servers run one after the other, because a busy one would slow the other down.
func (b *bench) measureRollback(ctx context.Context) error {
	title := fmt.Sprintf("Milliseconds for a rollback among %s services, with %d simulated proxies", whole(b.plan.switchServices), rollbackProxies)
	rows := newTable(title, "Server", "At rest", fmt.Sprintf("With %d rollouts", b.plan.rollouts), "Their steps a second")
	var failures error
	for _, name := range versions {
		times, err := b.timeRollbacks(ctx, name)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		rows.add(name, times.atRest.spread(), times.busy.spread(), number(times.stepsPerSecond))
		b.scores.recordRatio(busyRollback, name, times.busy.median(), times.atRest.median())
	}
	rows.print()
	return failures
}

// timeRollbacks makes half of its runs at rest before the rollouts, and half after them.
func (b *bench) timeRollbacks(ctx context.Context, name string) (rollbackTimes, error) {
	var times rollbackTimes
	c := config{services: b.plan.switchServices, instances: madeUpInstances(1)}
	all, err := startRigs(ctx, b.options, []string{name}, rollbackProxies, c)
	defer all.close()
	if err != nil {
		return times, err
	}
	r := all[0]

	all.settle()
	if err := r.rollBack(b.plan.rollbacks/2, &times.atRest); err != nil {
		return times, err
	}
	if err := b.rollBackAmongRollouts(r, &times); err != nil {
		return times, err
	}
	all.settle()
	err = r.rollBack(b.plan.rollbacks/2, &times.atRest)
	return times, err
}

func (b *bench) rollBackAmongRollouts(r *rig, times *rollbackTimes) error {
	if err := r.startRollouts(b.plan.rollouts); err != nil {
		return err
	}
	stepsBefore, err := r.rolloutSteps(b.plan.rollouts)
	if err != nil {
		return err
	}

	// A server can be quick here by making no steps. So the runs go on until each rollout could have made one.
	start := time.Now()
	steps := 0
	for steps < b.plan.rollouts {
		if err := r.rollBack(b.plan.rollbacks, &times.busy); err != nil {
			return err
		}
		stepsNow, err := r.rolloutSteps(b.plan.rollouts)
		if err != nil {
			return err
		}
		steps = stepsNow - stepsBefore
		if time.Since(start) > patience {
			return fmt.Errorf("%s: the rollouts made only %d steps in %s", r.name, steps, patience)
		}
	}
	times.stepsPerSecond = float64(steps) / time.Since(start).Seconds()

	for i := 1; i <= b.plan.rollouts; i++ {
		if err := r.call(fmt.Sprint("POST /rollouts/latest/abort?service=service-", i)); err != nil {
			return err
		}
	}
	return nil
}

// rollBack switches the first service and rolls that back, up to so many times.
func (r *rig) rollBack(count int, times *series) error {
	for range rounds(count, 10*time.Second) {
		if _, err := r.change("POST /switch?service=service-0&backend=green&wait=acked", ""); err != nil {
			return err
		}
		// An operator's call comes at any moment, and not just when the server has answered another.
		time.Sleep(50*time.Millisecond + rand.N(100*time.Millisecond))

		start := time.Now()
		if _, err := r.change("POST /rollback?service=service-0&wait=acked", ""); err != nil {
			return err
		}
		times.addTime(time.Since(start))
	}
	return nil
}

// startRollouts starts one for each service after the first. Their starts are spread over a bake.
func (r *rig) startRollouts(count int) error {
	var steps []string
	for percent := 1; percent < 100; percent++ {
		steps = append(steps, fmt.Sprint(percent))
	}
	query := fmt.Sprintf("backend=green&bake=%s&steps=%s", rolloutBake, strings.Join(steps, ","))

	tick := time.Tick(rolloutBake / time.Duration(count))
	for i := 1; i <= count; i++ {
		if err := r.call(fmt.Sprintf("POST /rollouts?service=service-%d&%s", i, query)); err != nil {
			return err
		}
		<-tick
	}
	return nil
}

// rolloutSteps returns how many steps the rollouts have made. It fails unless so many are still under way.
func (r *rig) rolloutSteps(count int) (int, error) {
	reply, err := r.fetch("GET /rollouts")
	if err != nil {
		return 0, err
	}
	var page struct {
		Rollouts []struct {
			Phase  rollout.Phase
			Weight int
		}
	}
	if err := json.Unmarshal([]byte(reply), &page); err != nil {
		return 0, err
	}

	steps := 0
	running := 0
	for _, one := range page.Rollouts {
		if one.Phase == rollout.Proving || one.Phase == rollout.Baking {
			steps += one.Weight
			running++
		}
	}
	if running != count {
		return 0, fmt.Errorf("%s: %d of %d rollouts are under way", r.name, running, count)
	}
	return steps, nil
}
