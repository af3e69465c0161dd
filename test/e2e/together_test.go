package e2e

import (
	"context"
	"fmt"
	"net/http/cookiejar"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
)

// pairOfServices shares a route table. Its backends answer like "blue" and "apiblue".
const pairOfServices = `
edition: 2
listeners: [{name: main, address: $main}]
proxies: {$proxies}
services:
  web:
    initial: blue
    backends: {blue: {static: [$blue]}, green: {static: [$green]}}
    verify: {path: /}
    sticky: {}
  api:
    prefix: /api
    initial: blue
    backends: {blue: {static: [$apiblue]}, green: {static: [$apigreen]}}
    verify: {path: /api}
    sticky: {}
`

func runningPair(t *testing.T, proxies ...string) (s *site, apiGreen *backend) {
	s = newSite(t)
	s.backend("apiblue", nil)
	apiGreen = s.backend("apigreen", nil)
	s.serve(pairOfServices)
	s.fleet(proxies...)
	return s, apiGreen
}

func TestNoProxyEverServesAMixedPair(t *testing.T) {
	s, apiGreen := runningPair(t, "a", "b")

	// Each user stays on one proxy, and asks web, api and web again. One switch meanwhile can explain an api
	// that differs from one of the two answers of web. It cannot explain an api that differs from both.
	var switches, judged atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan string)
	const users = 4
	for range users {
		go func() {
			v := s.visitor(nil)
			fault := ""
			for fault == "" && ctx.Err() == nil {
				before := switches.Load()
				got := v.visit("http://$main/") + " " + v.visit("http://$main/api") + " " + v.visit("http://$main/")
				if switches.Load() != before {
					continue
				}
				judged.Add(1)
				if strings.Contains(got, "error") || got == "blue apigreen blue" || got == "green apiblue green" {
					fault = got
				}
			}
			done <- fault
		}()
	}

	for i := range 100 {
		switches.Add(1)
		made := s.ok(switchTo(side(i), "service=web,api", "wait=last"))
		require.Equal(t, fmt.Sprint("v", i+2), made.Version)
	}
	apiGreen.stop()
	assert.Contains(t, s.run(3, "switch web,api green"), "green of api failed its trial")

	stop()
	for range users {
		assert.Empty(t, <-done)
	}
	assert.Greater(t, judged.Load(), int64(100))
	assert.Equal(t, "blue apiblue v101", s.live()+" "+s.visit("http://$main/api")+" "+s.ok("GET /releases/latest").Version)
}

func TestAStickyUserIsOnTheSameSideOfEachServiceOfARollout(t *testing.T) {
	s, _ := runningPair(t, "a")
	assert.Contains(t, s.run(0, "rollout start web,api green --steps 50 --bake 0s --pause-at 50 --wait paused"), "api,web: green at 50%")

	v := s.visitor(nil)
	sides := map[string]bool{}
	for range 50 {
		v.Jar, _ = cookiejar.New(nil)
		side := v.visit("http://$main/")
		require.Equal(t, "api"+side, v.visit("http://$main/api"))
		sides[side] = true
	}
	assert.Equal(t, []string{"blue", "green"}, spec.Names(sides))

	assert.Contains(t, s.run(0, "rollout resume web,api"), "api,web: blue to green, done")
	s.run(0, "drain web,api")
}
