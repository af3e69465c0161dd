package e2e

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheCommandsShowAnEarlierFailureAnUndoneSwitchAndAProxysLag(t *testing.T) {
	s, envoys := running(t, book+service("shop", "hosts: [shop.test]"), "a")
	s.green.status.Store(http.StatusBadGateway)
	s.call(422, switchTo("green", "service=book&wait=last&on_failure=hold&force=true"))
	s.green.status.Store(0)
	s.run(0, "switch shop green")
	assert.Contains(t, s.run(0, "status"), "book: v2 failed, and is still in force")
	assert.Contains(t, s.run(1, "doctor"), "book: v2 failed, and is still in force")

	s.run(0, "rollback shop --reason too-slow")
	assert.Contains(t, s.run(0, "explain v3"), "undone: anonymous undid it with v4: too-slow")
	assert.Contains(t, s.run(0, "releases"), "shop on green (undone)")
	assert.Regexp(t, `^VERSION.*\nv2 .*\n$`, s.run(0, "releases --status failed --since 2020-01-01"))

	envoys[0].signal(syscall.SIGSTOP)
	s.run(0, "switch shop green --no-wait --force")
	assert.Contains(t, s.run(0, "nodes"), "has v4, needs v5: shop from blue to green")
	assert.Contains(t, s.run(0, "status"), "shop: not every user may be on green: some proxies have not accepted v5")
	assert.Contains(t, s.run(0, "status"), "1 behind")
}
