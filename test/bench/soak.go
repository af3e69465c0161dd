package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
)

// soak makes switch after switch, while proxies leave for good and others take their place.
type soak struct {
	size
	releases int
}

// usage is the live heap, the goroutines and the database's size.
type usage [3]float64

// Once retention has set in, each may grow by a factor and an amount. The heap and the database grow in steps.
var factor, amount = usage{1.2, 1.01, 1.2}, usage{1e6, 10, 1e6}

func (s soak) run(ctx context.Context, o options) error {
	tenth := s.releases / 10
	c := fleetConfig(s.services)
	c.top = "proxies: {lost_after: 1s}"
	r, err := newRig(ctx, o, ours, s.proxies, c, "--retention", fmt.Sprint(tenth))
	if err != nil {
		return err
	}
	defer r.close()
	if err := r.connect(); err != nil {
		return err
	}
	fmt.Println("releases  heap (MB)  goroutines  database (MB)")
	var early, now usage
	for part := 1; part <= 10; part++ {
		if err := s.round(r, tenth); err != nil {
			return err
		}
		if now, err = r.usage(); err != nil {
			return err
		}
		fmt.Printf("%8d  %9.1f  %10.0f  %13.1f\n", part*tenth, now[0]/1e6, now[1], now[2]/1e6)
		if part == 3 {
			early = now
		}
	}
	for i, what := range []string{"the heap", "the number of goroutines", "the database"} {
		if now[i] > early[i]*factor[i]+amount[i] {
			err = errors.Join(err, fmt.Errorf("%s grew from %.0f to %.0f", what, early[i], now[i]))
		}
	}
	return err
}

// round replaces the whole fleet, and then makes its releases. The first waits until the old proxies have left the roster.
func (s soak) round(r *rig, releases int) error {
	_, err := r.time(everything, func() error { return r.tell("Replace", s.proxies) })
	for ; err == nil && releases > 0; releases-- {
		_, err = r.flip("wait=acked")
	}
	return err
}

func (r *rig) usage() (u usage, err error) {
	settle(r.processes...)

	// Background work allocates between a collection and the reading, so the lowest of several readings counts.
	u[0] = math.Inf(1)
	for range 4 {
		collected := r.call("GET /debug/pprof/heap?gc=1") // The second collection empties the pools.
		heap, unread := r.metric("go_memstats_heap_alloc_bytes")
		u[0] = min(u[0], heap)
		err = errors.Join(err, collected, unread)
	}
	goroutines, unread := r.metric("go_goroutines")
	u[1] = goroutines
	err = errors.Join(err, unread)

	file, missing := os.Stat(filepath.Join(r.dir, "controlplane.db"))
	if missing == nil {
		u[2] = float64(file.Size())
	}
	return u, errors.Join(err, missing)
}
