package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// measureApply applies a file in which one of many services has another timeout, on today's server and on the released one in turn.
func (b *bench) measureApply(ctx context.Context) error {
	c := config{services: b.plan.applyServices, instances: madeUpInstances(1)}
	all, err := startRigs(ctx, b.options, versions, 1, c)
	defer all.close()
	if err != nil {
		return err
	}

	times := make([]series, len(all))
	cpus := make([]series, len(all))
	for round := range b.plan.applies {
		c.first = fmt.Sprintf("timeout: %ds, ", 1+round)
		file := c.String()
		for i, r := range all {
			all.settle()
			before := cpu(r.own...)
			start := time.Now()
			if _, err := r.change("PUT /config?wait=acked", file); err != nil {
				return err
			}
			times[i].addTime(time.Since(start))

			settle(r.own...)
			cpus[i].addTime(cpu(r.own...) - before)
		}
	}

	title := fmt.Sprintf("Milliseconds for an apply that edits one of %s services (%s KB)", whole(c.services), whole(len(c.String())/1000))
	rows := newTable(title, "Server", "Until `acked`", "The server's CPU")
	base := cpus[slices.Index(versions, released)].mean()
	for i, name := range versions {
		rows.add(name, times[i].spread(), number(cpus[i].mean()))
		b.scores.recordRatio(applyCPU, name, cpus[i].mean(), base)
	}
	rows.print()
	return nil
}
