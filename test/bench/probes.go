package main

import (
	"context"
	"fmt"
	"time"

	"example.com/controlplane/internal/release"
)

// measureProbes switches a simulated fleet until it is verified: a trial of the ten instances, and a probe through each proxy.
func (b *bench) measureProbes(ctx context.Context) error {
	var address string
	if err := freePorts(&address); err != nil {
		return err
	}
	c := config{
		services:  b.plan.probed.services,
		instances: madeUpInstances(10),
		top:       fmt.Sprintf("edition: 2\nproxies: {traffic: 'http://{peer}:%s'}", portOf(address)),
	}
	r, err := newRig(ctx, b.options, ours, b.plan.probed.proxies, c)
	if err != nil {
		return err
	}
	defer r.close()
	r.probePort = portOf(address)
	if err := r.connect(); err != nil {
		return err
	}
	if _, err := r.latest(release.Verified); err != nil {
		return err
	}

	var untilAcked, untilVerified, serverCPU series
	for range rounds(b.plan.switches, 10*time.Second) {
		settle(r.processes...)
		before := cpu(r.own...)
		start := time.Now()
		receipt, err := r.flip("wait=verified")
		if err != nil {
			return err
		}
		untilVerified.addTime(time.Since(start))
		untilAcked.addTime(passedAt(receipt, release.Acked).Sub(start))

		settle(r.own...)
		serverCPU.addTime(cpu(r.own...) - before)
	}

	rows := newTable("Milliseconds for a switch with probes on",
		"Simulated proxies", "Services", "Until `acked`", "Until the `verified` receipt", "Ratio", "The server's CPU")
	ratio := fmt.Sprintf("%.2f", untilVerified.median()/untilAcked.median())
	rows.add(whole(r.proxies), whole(r.services), untilAcked.spread(), untilVerified.spread(), ratio, number(serverCPU.mean()))
	rows.print()
	return nil
}
