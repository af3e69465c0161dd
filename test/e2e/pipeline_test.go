//go:build integrations

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// pipeline is the installation of docs/pipeline.md: two services in Python, a real Prometheus and a real Envoy.
type pipeline struct {
	*site
	config, makeTokens, ship, approve string // The guide's blocks.
	sides                             map[string][]*process
}

// forTheTest gives the guide this test's addresses, and shorter waits.
var forTheTest = strings.NewReplacer(
	"0.0.0.0:8080", "$main", "{peer}:8080", "$main", "{peer}:19901", "$admin_a", "prometheus.internal:9090", "$prometheus",
	"10.0.0.5:8081", "$web_blue", "10.0.0.6:8081", "$web_green", "10.0.0.5:8082", "$api_blue", "10.0.0.6:8082", "$api_green",
	"format: slack", "format: json", "interval: 15s", "interval: 1s",
	"KEEP=900", "KEEP=1", "--shadow 2m", "--shadow 1s --hang-after 4s", "--bake 2m", "--bake 1s --min-requests 30",
)

const scrapeBothSides = `
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: api
    static_configs: [{targets: ["$api_blue"], labels: {side: blue}}, {targets: ["$api_green"], labels: {side: green}}]
`

func newPipeline(t *testing.T) *pipeline {
	guide, err := os.ReadFile("../../docs/pipeline.md")
	require.NoError(t, err)
	blocks := fenced.FindAllStringSubmatch(forTheTest.Replace(string(guide)), -1)
	require.Len(t, blocks, 4)
	p := &pipeline{site: newSite(t), sides: map[string][]*process{}}
	p.config, p.makeTokens, p.ship, p.approve = blocks[0][2], blocks[1][2], blocks[2][2], blocks[3][2]

	script, err := os.ReadFile("../../deploy/blue-green.sh")
	require.NoError(t, err)
	p.program("blue-green.sh", string(script))
	// The test owns the processes, so these two only ask it.
	p.program("deploy.sh", "#!/bin/sh\necho \"deploy $1\"\nuntil [ -e \"deployed-$BUILD\" ]; do sleep 0.1; done\n")
	p.program("stop.sh", "#!/bin/sh\necho \"stop $1\"\n")
	p.write("slack.url", p.expand("http://$team"))

	p.deploy("blue", "411")
	p.write("prometheus.yaml", p.expand(scrapeBothSides))
	prometheus := p.tool("prometheus", "--config.file prometheus.yaml --web.listen-address $prometheus --storage.tsdb.path tsdb")
	prometheus.awaitOutput(t, "ready to receive web requests")
	return p
}

func (p *pipeline) program(name, content string) {
	p.write(name, content)
	require.NoError(p.t, os.Chmod(filepath.Join(p.dir, name), 0o700))
}

// deploy replaces both services on one side.
func (p *pipeline) deploy(side, build string) {
	for _, old := range p.sides[side] {
		old.kill()
	}
	p.sides[side] = nil
	for _, service := range []string{"web", "api"} {
		instance := spawn(p.t, command(".", nil, "python3", "testdata/shop.py", p.address(service+"_"+side), build))
		instance.awaitOutput(p.t, "serving")
		p.sides[side] = append(p.sides[side], instance)
	}
}

func (p *pipeline) shell(script string, env ...string) *process {
	env = append(env, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	return spawn(p.t, command(p.dir, append(p.environment(), env...), "sh", "-ec", script))
}

// startJob runs the CI job, and deploys the build when the job asks for that.
func (p *pipeline) startJob(build string) *process {
	job := p.shell(p.ship, "BUILD="+build)
	job.awaitOutput(p.t, "deploy green")
	p.deploy("green", build)
	p.write("deployed-"+build, "")
	return job
}

// shop sends users' requests until the returned function is called, which counts the answers by status and body.
func (p *pipeline) shop() (stop func() map[string]int) {
	ctx, cancel := context.WithCancel(p.t.Context())
	var users sync.WaitGroup
	var mu sync.Mutex
	answers := map[string]int{}
	for _, call := range []string{"GET /", "GET /", "GET /api/cart", "POST /api/checkout"} {
		users.Go(func() {
			client := &http.Client{Transport: &http.Transport{}}
			defer client.CloseIdleConnections()
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				answer := p.request(client, call)
				mu.Lock()
				answers[answer]++
				mu.Unlock()
			}
		})
	}
	return func() map[string]int {
		cancel()
		users.Wait()
		return answers
	}
}

func (p *pipeline) request(client *http.Client, call string) string {
	method, path, _ := strings.Cut(call, " ")
	request, _ := http.NewRequest(method, "http://"+p.address("main")+path, nil)
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.Status[:4] + string(body)
}

func TestIntegrationTheGuidesPipelineStopsTwoBadBuildsAndShipsAGoodOne(t *testing.T) {
	p := newPipeline(t)
	team := p.receiver("team")
	p.token = "the-token-of-the-admin"
	p.serve(p.config, "--admin-token", p.token)
	p.fleet("a")
	require.Zero(t, p.shell(p.makeTokens).wait(t))

	stop := p.shop()
	job := p.startJob("412")
	require.Equal(t, 4, job.wait(t))
	assert.Equal(t, []string{"200 411", "200 paid"}, spec.Names(stop()), "no user met the build")

	stop = p.shop()
	job = p.startJob("413")
	require.Equal(t, 4, job.wait(t))
	assert.Contains(t, job.output(), "declined")
	answers := stop()
	assert.Equal(t, []string{"200 411", "200 413", "200 declined", "200 paid"}, spec.Names(answers))
	assert.Less(t, 4*answers["200 declined"], answers["200 paid"], "it never passed the first step")

	stop = p.shop()
	job = p.startJob("414")
	eventually(t, "the rollout pauses", func() bool {
		newest := get[api.Rollouts](p.site, "/rollouts").Rollouts[0]
		return newest.Phase == rollout.Paused
	})
	own := p.shell(strings.Replace(p.approve, "lead.token", "ci.token", 1))
	require.NotZero(t, own.wait(t))
	assert.Contains(t, own.output(), "lead")
	require.Zero(t, p.shell(p.approve).wait(t))
	require.Zero(t, job.wait(t))
	assert.Contains(t, job.output(), "stop blue")
	assert.Equal(t, []string{"200 411", "200 414", "200 paid"}, spec.Names(stop()))
	assert.Equal(t, "414 414", p.live()+" "+p.visit("http://$main/api/cart"))

	p.run(0, "freeze") // Messages come in order, so this one shows that no other is on its way.
	messages := team.received(6)
	var types []string
	for _, message := range messages {
		types = append(types, message.Type)
	}
	want := []string{"release.succeeded", "rollout.rolled_back", "rollout.rolled_back", "rollout.paused", "rollout.succeeded", "freeze.set"}
	require.Equal(t, want, types)
	assert.Contains(t, strings.Join(messages[1].Details, " "), "copies to green failed")
	assert.Contains(t, strings.Join(messages[2].Details, " "), "the check declined")
	assert.Equal(t, "ci build 414 [api web]", fmt.Sprint(messages[4].Actor, " ", messages[4].Reason, " ", messages[4].Services))
}
