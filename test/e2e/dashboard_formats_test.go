package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
)

func TestTheDashboardShowsTheRolloutsOfAReleasedBackup(t *testing.T) {
	forEachFormat(t, func(t *testing.T, dir string) {
		s := newSite(t)
		s.write("backup", fixture(t, dir, "backup"))
		s.run(0, "restore backup")
		s.serve("")
		s.token = strings.TrimSpace(fixture(t, dir, "token"))

		v := s.viewer()
		list := v.submit(v.open("/ui/rollouts"), "token", s.token)
		rollouts := get[api.Rollouts](s, "/rollouts").Rollouts
		require.NotEmpty(t, rollouts)
		for _, r := range rollouts {
			assert.Contains(t, list, r.ID)
			assert.Contains(t, v.open("/ui/rollouts/"+r.ID), "<strong>start</strong> by "+r.Actor)
		}
	})
}
