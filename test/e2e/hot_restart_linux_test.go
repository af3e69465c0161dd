package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/rollout"
)

// generation starts one process of the proxy a, which takes over from that of the epoch before.
func (s *site) generation(epoch int, flags string) *process {
	baseID := "--use-dynamic-base-id --base-id-path base-id"
	if epoch > 0 {
		baseID = "--base-id " + s.read("base-id")
	}
	line := fmt.Sprintf("--config-path a.yaml --concurrency 1 --log-level warn --restart-epoch %d %s %s", epoch, baseID, flags)
	p := spawn(s.t, command(s.dir, nil, envoyBinary, strings.Fields(line)...))
	s.t.Cleanup(func() { p.stop(s.t) })
	eventually(s.t, "the new process has its config", func() bool {
		node := s.node("a")
		return node.InSync && node.Streams == min(epoch+1, 2)
	})
	return p
}

func (s *site) firstGeneration(bootstrapFlags string) *process {
	s.serve(book)
	s.write("a.yaml", s.run(0, "bootstrap --node a --xds $xds --admin $admin_a "+bootstrapFlags))
	parent := s.generation(0, "--drain-time-s 1")
	s.ok("GET /releases/latest?wait=last")
	return parent
}

func TestFieldARolloutAndADrainGoOnThroughAHotRestart(t *testing.T) {
	for name, flags := range map[string]string{"by the sink": "--stats-interval 250ms", "by the admin": "--stats-interval 0"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.firstGeneration(flags)
			finish := s.slowRequest()
			check := s.steadyUsers()
			command := s.start("rollout start green --steps 20,50 --bake 2s --timeout 45s" + lenientGuard)
			command.awaitOutput(t, "20%")

			s.generation(1, "")
			require.NotEqual(t, rollout.Done, s.rollout().Phase)
			require.Zero(t, command.wait(t), command.output())
			check()

			assert.Contains(t, s.run(5, "drain book --timeout 3s"), "has requests or streams open: 1", "the parent has one")
			assert.Equal(t, "done", finish())
			s.run(0, "drain book --timeout 30s")
			assert.Equal(t, 2, s.node("a").Streams, "the parent lives on")
		})
	}
}

func TestNothingWaitsForTheParentOfAHotRestartOnceItHasEnded(t *testing.T) {
	s := newSite(t)
	parent := s.firstGeneration("--stats-interval 250ms")
	s.generation(1, "--drain-time-s 1 --parent-shutdown-time-s 3")
	s.ok(switchTo("green"))
	require.Zero(t, parent.wait(t))
	eventually(t, "its stream has closed", func() bool { return s.node("a").Streams == 1 })

	s.run(0, "drain book --timeout 30s")
	assert.Empty(t, get[api.Nodes](s, "/nodes").Strays)
}

func TestAChildThatSkipsItsParentsStatsDoesNotSpeakForIt(t *testing.T) {
	s := newSite(t)
	s.firstGeneration("--stats-interval 250ms")
	s.slowRequest()
	s.generation(1, "--skip-hot-restart-parent-stats")
	s.ok(switchTo("green"))
	assert.Contains(t, s.run(5, "drain book --timeout 2s"), "is 2 processes, of which 1 have fresh figures")
}
