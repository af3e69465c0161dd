package main

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	"example.com/controlplane/internal/release"
)

// switchCosts is what the switches of one site took, in milliseconds.
type switchCosts struct {
	verified  series        // From the call to its reply.
	untilACK  series        // From cached to acked, which is mostly Envoy's work.
	envoyCPU  series        // From the call to its reply.
	serverCPU series        // From the call until the server has settled.
	otherCPU  time.Duration // The server's, in all the time between its switches.
}

// measureSwitch switches one of many services on a real Envoy, on today's server and on the released one in turn.
func (b *bench) measureSwitch(ctx context.Context) error {
	rows := newTable(fmt.Sprintf("Milliseconds for a switch among %s services, on a real Envoy", whole(b.plan.switchServices)),
		"`verify` on", "Server", "Until `verified`", "From `cached` to `acked`", "Envoy's CPU", "The server's CPU", "Its CPU between switches")
	defer rows.print()

	for _, verifyOn := range []string{"one", "all"} {
		costs, err := b.compareSwitches(ctx, verifyOn == "all")
		if err != nil {
			return fmt.Errorf("with verify on %s: %w", verifyOn, err)
		}

		base := costs[released]
		for _, name := range versions {
			c := costs[name]
			otherCPU := c.otherCPU.Seconds() * 1000 / float64(len(c.verified))
			rows.add(verifyOn, name, c.verified.spread(), c.untilACK.spread(), c.envoyCPU.spread(), number(c.serverCPU.mean()), number(otherCPU))

			if verifyOn == "all" {
				b.scores.recordRatio(switchCPUAll, name, c.serverCPU.mean(), base.serverCPU.mean())
				continue
			}
			b.scores.recordRatio(switchCPU, name, c.serverCPU.mean(), base.serverCPU.mean())
			b.scores.recordRatio(switchVerified, name, c.verified.median(), base.verified.median())
			b.scores.recordRatio(switchInEnvoy, name, c.envoyCPU.median(), base.verified.median())
		}
	}
	return nil
}

func (b *bench) compareSwitches(ctx context.Context, verifyAll bool) (map[string]*switchCosts, error) {
	own := startBackends()
	defer own.close()
	shared := startBackends()
	defer shared.close()
	instances := func(service, side int) []string {
		if service == 0 {
			return []string{own.address(side)}
		}
		return []string{shared.address(side)}
	}
	configFor := func(p ports) string {
		return config{services: b.plan.switchServices, instances: instances, verifyAll: verifyAll, listener: p.traffic, top: p.proxiesKey()}.String()
	}

	var sites []*site
	var processes []*exec.Cmd
	for _, name := range versions {
		s, err := startSite(ctx, b.options, name, false, configFor)
		if err != nil {
			return nil, err
		}
		defer s.close()
		if _, err := s.flip("wait=verified"); err != nil { // A first switch warms it up.
			return nil, err
		}
		sites = append(sites, s)
		processes = append(processes, s.processes...)
	}

	settle(processes...)
	costs := map[string]*switchCosts{}
	before := map[string]time.Duration{}
	for _, s := range sites {
		costs[s.name] = &switchCosts{}
		before[s.name] = cpu(s.own...)
	}
	for range rounds(b.plan.switches, 20*time.Second) {
		for _, s := range sites {
			settle(processes...)
			c := costs[s.name]
			c.otherCPU += cpu(s.own...) - before[s.name]
			if err := s.timeSwitch(c); err != nil {
				return nil, err
			}
			before[s.name] = cpu(s.own...)
		}
	}
	return costs, nil
}

func (s *site) timeSwitch(costs *switchCosts) error {
	serverBefore := cpu(s.own...)
	envoyBefore := cpu(s.envoy)
	start := time.Now()
	receipt, err := s.flip("wait=verified")
	if err != nil {
		return err
	}
	costs.verified.addTime(time.Since(start))
	costs.envoyCPU.addTime(cpu(s.envoy) - envoyBefore)
	costs.untilACK.addTime(passedAt(receipt, release.Acked).Sub(passedAt(receipt, release.Cached)))

	settle(s.own...)
	costs.serverCPU.addTime(cpu(s.own...) - serverBefore)
	return nil
}
