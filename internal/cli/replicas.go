package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
)

func replicasCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "replicas",
		Short:   "List the replicas of the server, and whether they serve the same config",
		GroupID: Operate,
		Args:    cobra.NoArgs,
		Example: "  controlplane replicas",
	}

	return remote(cmd, func(s session) error {
		replicas, err := s.client.Replicas(s.ctx)
		if err != nil {
			return err
		}
		return s.show(replicas, func() { s.replicas(replicas) })
	})
}

func (o *output) replicas(all api.Replicas) {
	if all.Problem != "" {
		o.linef("Problem on %s: %s", all.Self, all.Problem)
	}
	table(o, "REPLICA LEADER VERSION DIGEST IN_SYNC REPAIRS PROXIES SINCE BUILD", all.Replicas, func(r api.Replica) []string {
		since := ""
		if !r.Since.IsZero() {
			since = formatTime(r.Since)
		}
		return []string{
			r.Name, yesNo(r.Leader), r.Version, r.Digest, yesNo(r.InSync),
			strconv.Itoa(r.Repairs), strconv.Itoa(r.Proxies), since, r.Build,
		}
	})
}
