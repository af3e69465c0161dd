package e2e

import (
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/rollout"
)

// receiver takes notifications in the format json.
type receiver struct {
	t        testing.TB
	mu       sync.Mutex
	messages []api.Notification
}

// receiver starts one at the address $name.
func (s *site) receiver(name string) *receiver {
	r := &receiver{t: s.t}
	port, err := net.Listen("tcp", s.address(name))
	require.NoError(s.t, err)
	server := &http.Server{Handler: r}
	go func() { _ = server.Serve(port) }()
	s.t.Cleanup(func() { _ = server.Close() })
	return r
}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	var message api.Notification
	assert.NoError(r.t, json.NewDecoder(request.Body).Decode(&message))

	r.mu.Lock()
	defer r.mu.Unlock()
	isRepeat := len(r.messages) > 0 && r.messages[len(r.messages)-1].ID == message.ID
	if !isRepeat {
		r.messages = append(r.messages, message)
	}
}

// received waits for a number of messages, and returns all that have come.
func (r *receiver) received(count int) (messages []api.Notification) {
	r.t.Helper()
	eventually(r.t, "the receiver has its messages", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		messages = slices.Clone(r.messages)
		return len(messages) >= count
	})
	return messages
}

// await waits for as many messages as there are titles, and requires that those are all that have come.
func (r *receiver) await(titles ...string) []api.Notification {
	r.t.Helper()
	messages := r.received(len(titles))

	var got []string
	for _, message := range messages {
		got = append(got, message.Title)
	}
	require.Equal(r.t, titles, got)
	return messages
}

func TestWithTheReceiverDownAKillAndAChangeOfLeaderLoseNoMessage(t *testing.T) {
	c := newCluster(t, 1)
	c.write("late.url", c.expand("http://$late/T0KEN\r\n"))
	c.write("controlplane.yaml", c.expand(`notify: [{name: late, url_file: late.url}, {url: "http://$prompt"}]`+book))
	prompt := c.receiver("prompt")
	c.add("--config controlplane.yaml --lease 3s")
	c.add("--config controlplane.yaml --lease 3s --public-url https://cp.example.com/ui/")
	old, next := c.replicas[0], c.replicas[1]
	next.fleet("a")

	next.run(0, "rollout start green --steps 10,100 --pause-at 10 --bake 0s --no-wait")
	next.awaitPhase(rollout.Paused)
	assert.Contains(t, next.run(1, "notify test late"), "late did not take the message: connection refused.")
	assert.Contains(t, next.run(0, "doctor"), "the receiver late takes no message: connection refused; waiting: 2")
	next.run(0, "freeze")
	old.kill()

	require.Equal(t, "r1", next.awaitReplicas(1))
	next.run(0, "unfreeze")
	next.awaitSync("a")
	next.run(0, "rollout abort")
	titles := []string{
		"v1 (apply: book) succeeded",
		"The rollout of green in book is paused at step 1 of 2",
		"Releases are frozen",
		"Releases are allowed again",
		"The rollout of green in book was rolled back",
	}
	sentAtOnce := prompt.await(titles...)
	assert.Contains(t, next.ok("GET /metrics").body, `controlplane_notifications_queued{receiver="late"} 5`)

	late := c.receiver("late")
	for i, message := range late.await(titles...) {
		assert.Equal(t, sentAtOnce[i].ID, message.ID)
	}
	assert.Equal(t, c.expand("http://$api_r0/ui/releases/v1"), sentAtOnce[0].Link)
	assert.Equal(t, "https://cp.example.com/ui/", sentAtOnce[3].Link)
	assert.NotContains(t, old.output()+next.output(), "T0KEN")
	assert.NotContains(t, old.output()+next.output(), c.address("late"))
}

func TestOnlyTheOrderThatFailsIsToldOf(t *testing.T) {
	s := newSite(t)
	s.pebble(ninetyDays, 0).elsewhere.Store("lost.test", true)
	team := s.receiver("team")
	s.serve(`notify: [{url: "http://$team", on: certificate}]` + "\n" + strings.ReplaceAll(automatic, "[www.test]", "[lost.test, www.test]"))
	s.fleet("a")
	assert.Contains(t, team.await("The certificate acme:lost.test is in trouble")[0].Details[0], "the CA says")
}
