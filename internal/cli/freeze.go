package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
)

func freezeCommand() *cobra.Command {
	var p api.Reason
	cmd := &cobra.Command{
		Use:     "freeze",
		Short:   `Refuse new releases until "unfreeze"`,
		GroupID: Operate,
		Args:    cobra.NoArgs,
		Long: `Refuse switches, rollbacks, maintenance and applies until someone runs "controlplane unfreeze".
Automatic rollbacks and certificate renewals continue.`,
		Example: "  controlplane freeze --reason 'the winter sale' --allow-rollback",
	}
	cmd.Flags().StringVar(&p.Reason, "reason", "", "`TEXT` to show to each caller who is refused")
	cmd.Flags().BoolVar(&p.AllowRollback, "allow-rollback", false, "still allow \"rollback\" and \"rollout abort\"")

	return remote(cmd, func(s session) error {
		state, err := s.client.Freeze(s.ctx, p)
		if err != nil {
			return err
		}
		return s.show(state, func() { s.freeze(state) })
	})
}

func unfreezeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unfreeze",
		Short:   "Allow releases again after a freeze",
		GroupID: Operate,
		Args:    cobra.NoArgs,
		Example: "  controlplane unfreeze",
	}

	return remote(cmd, func(s session) error {
		state, err := s.client.Unfreeze(s.ctx)
		if err != nil {
			return err
		}
		return s.show(state, func() { s.freeze(state) })
	})
}

func (o *output) freeze(state api.FreezeState) {
	if f := state.Freeze; f != nil {
		except := ""
		if f.AllowRollback {
			except = ", except for rollbacks"
		}
		o.linef("Frozen by %s since %s%s: %s", f.Actor, formatTime(f.Since), except, cmp.Or(f.Reason, "no reason given"))
	} else {
		o.linef("Releases are allowed.")
	}
}
