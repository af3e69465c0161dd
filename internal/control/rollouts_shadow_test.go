package control_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

const shadowTime = spec.Duration(5 * time.Second)

func TestAShadowNeedsTrafficAndItsCopiesPassNoLaterStep(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		started := startRollout(s, api.StartRollout{Shadow: shadowTime, Bake: seconds(0), PauseAt: []int{0}})
		assert.Equal(t, []int{0, 10, 50, 100}, started.Steps)
		s.Eventually("it is inconclusive", func() bool { return latestRollout(s).Phase == rollout.Inconclusive })
		assert.Contains(t, latestRollout(s).Reason, "green has had 0 of the 100 copies")
		assert.Equal(t, shadowTime, latestRollout(s).Baked)

		s.Crash()
		s.Start()
		awaitPhase(s, rollout.Paused, 0)
		assert.Equal(t, spec.Weights{"blue": 100, "green": 0}, s.Service("book").Weights)
		assert.Equal(t, "green", s.Service("book").Shadow)
		series, err := s.RolloutLog.Series("latest", "")
		require.NoError(t, err)
		assert.True(t, series.Points[len(series.Points)-1].Copies)

		_, err = steer(s, control.Resume)
		require.NoError(t, err)
		s.Eventually("the next step is published", func() bool { return latestRollout(s).Step == 2 })
		assert.Empty(t, s.Service("book").Shadow)
		s.Proxy("a").Serve("book_green", 5000, 0) // The last copies.
		time.Sleep(time.Minute)
		after := latestRollout(s)
		assert.Equal(t, 2, after.Step)
		assert.Contains(t, after.Reason, "green has had 0 of the 100 requests")
		awaitPhase(s, rollout.Done, 0)
	})
}

// Only a tenth of the requests are copied, and they are the ones that get 404s and errors, on both sides.
func TestAShadowIsNotBlamedForWhichRequestsItGets(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		startRollout(s, api.StartRollout{Shadow: shadowTime, PauseAt: []int{0}, Guard: &spec.Guard{Max4xxIncrease: 0.05}})
		serve := func(errors float64) {
			for cluster, requests := range map[string]float64{"book_blue": 1000, "book_green": 100} {
				s.Proxy("a").Serve(cluster, requests, errors)
				s.Proxy("a").AddStat(cluster, "upstream_rq_4xx", 30)
			}
		}
		for range 30 {
			serve(5)
			time.Sleep(time.Second)
		}
		require.True(t, latestRollout(s).Phase.Underway(), latestRollout(s).Reason)
		s.Eventually("it passes", func() bool { serve(0); return latestRollout(s).Phase == rollout.Paused })
	})
}

func TestEachWaveBeginsWithItsShadow(t *testing.T) {
	sim.Run(t, unprobed, one, func(t *testing.T, s *sim.Site) {
		early := s.Connect("b", "early")
		s.Eventually("both are in sync", func() bool { return len(early.Holds()) > 0 })
		awaitPause := func(step int) rollout.Rollout {
			s.Eventually("it is paused", func() bool {
				early.Serve("book_green", 100, 0)
				s.Proxy("a").Serve("book_green", 100, 0)
				return latestRollout(s).Phase == rollout.Paused && latestRollout(s).Step == step
			})
			return latestRollout(s)
		}
		shadows := func() []string {
			traffic := s.Head().Traffic["book"]
			return []string{traffic.ShadowIn("early"), traffic.ShadowIn("other")}
		}

		startRollout(s, api.StartRollout{Shadow: shadowTime, Steps: []int{100}, Bake: seconds(1), PauseAt: []int{0}, Waves: []string{"early"}})
		assert.Equal(t, "blue has all the traffic, while green gets copies of requests in early and its answers to them reach no user",
			awaitPause(1).Traffic)
		assert.Equal(t, []string{"green", ""}, shadows())

		_, err := steer(s, control.Resume)
		require.NoError(t, err)
		assert.Contains(t, awaitPause(3).Traffic,
			"green has 100% of the traffic in early, and blue the rest, while green gets copies of requests in the other groups")
		assert.Equal(t, []string{"", "green"}, shadows())

		_, err = steer(s, control.Promote)
		require.NoError(t, err)
		awaitPhase(s, rollout.Done, 0)
		assert.Equal(t, []string{"", ""}, shadows())
	})
}

func TestAShadowOfSeveralServicesWaitsForAnApproverAndEndsAsOne(t *testing.T) {
	sim.Run(t, approved, one, func(t *testing.T, s *sim.Site) {
		_, err := startBoth(s, ci, api.StartRollout{Shadow: shadowTime, PauseAt: []int{0}})
		require.NoError(t, err)
		awaitBoth(s, rollout.Paused, 100, 0)
		s.Problem(api.Forbidden, steerAs(s, ci, control.Resume))
		assert.Equal(t, "green", s.Service("shop").Shadow)
		assert.Zero(t, s.Service("shop").Weights["green"])

		awaitBoth(s, rollout.RolledBack, 100, 50)
		assert.Empty(t, s.Service("book").Shadow+s.Service("shop").Shadow)
		assert.Contains(t, s.Release("latest").Changes, "service book: stop copying requests to green; the traffic stays on blue")
	})
}

func TestAShadowIsRefusedBeforeAnythingIsCopied(t *testing.T) {
	const config = `
edition: 2
listeners: [{name: main, address: ":8080"}]
proxies: {admin: "http://{peer}:9901", traffic: "http://{peer}:8080"}
services:
  broken: {hosts: [broken.test], initial: blue, verify: {}, backends: {blue: {static: ["10.0.1.1:80"]}, green: {static: ["10.0.1.2:80"]}}}
  rpc: {hosts: [rpc.test], initial: blue, protocol: grpc, backends: {blue: {static: ["10.0.2.1:80"]}, green: {static: ["10.0.2.2:80"]}}}
  small:
    initial: blue
    backends: {blue: {static: ["10.0.3.1:80", "10.0.3.2:80", "10.0.3.3:80"]}, green: {static: ["10.0.3.4:80"]}}
`
	sim.Run(t, config, one, func(t *testing.T, s *sim.Site) {
		start := func(service string, p api.StartRollout) error {
			p.Service, p.Backend = service, "green"
			_, err := s.Rollouts.Start(t.Context(), sim.Admin, p)
			return err
		}
		before := s.Head().Generation
		shadow := api.StartRollout{Shadow: shadowTime}

		s.Network.Break("10.0.1.2:80", sim.Answers500)
		assert.NotNil(t, s.Problem(api.NotReady, start("broken", shadow)).Trial)
		s.Problem(api.LowCapacity, start("small", shadow))
		assert.Contains(t, s.Problem(api.BadRequest, start("rpc", shadow)).Detail, "gRPC")
		s.Problem(api.BadRequest, start("small", api.StartRollout{Shadow: -1}))
		assert.Contains(t, s.Problem(api.BadRequest, start("small", api.StartRollout{PauseAt: []int{0}})).Detail, "shadow")
		assert.Equal(t, before, s.Head().Generation)
	})
}
