package cli

import (
	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

func switchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "switch [SERVICE[,SERVICE...]] BACKEND",
		Short:   "Send a service's traffic to a backend, and wait for the proof",
		GroupID: Traffic,
		Args:    cobra.RangeArgs(1, 2),
		Example: "  controlplane switch green\n  controlplane switch web,api green\n  controlplane switch shop green --if-live blue --reason 'build 412'",
	}
	ifLive := ifLiveFlag(cmd)
	revision := revisionFlag(cmd)

	return publishing(cmd, func(s session, options api.Options) (release.Release, error) {
		service, backend := s.serviceAndBackend()
		target := api.Target{Service: service, IfLive: *ifLive}
		return s.client.Switch(s.ctx, api.Switch{Backend: backend, Revision: revision(), Target: target, Options: options})
	})
}

func rollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rollback [SERVICE[,SERVICE...]]",
		Short:   "Undo a service's last traffic change, or one release",
		GroupID: Traffic,
		Args:    cobra.MaximumNArgs(1),
		Long:    "Undo a service's last traffic change, or one release. A second rollback changes nothing: it never flips back.",
		Example: "  controlplane rollback shop\n  controlplane rollback web,api\n  controlplane rollback --of v7",
	}
	ifLive := ifLiveFlag(cmd)
	of := cmd.Flags().String("of", "", "undo just this `RELEASE`, an apply included")

	return publishing(cmd, func(s session, options api.Options) (release.Release, error) {
		target := api.Target{Service: s.arg(), IfLive: *ifLive}
		return s.client.Rollback(s.ctx, api.Rollback{Of: *of, Target: target, Options: options})
	})
}

func ifLiveFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("if-live", "", "refuse unless this `BACKEND` is live")
}

// revisionFlag returns a function that gives nil if the flag is absent. An empty value, as of a variable that CI did not set, is kept.
func revisionFlag(cmd *cobra.Command) func() *string {
	revision := cmd.Flags().String("revision", "", "refuse unless each ready instance reports this `BUILD`; --force does not override it")
	return func() *string {
		if !cmd.Flags().Changed("revision") {
			return nil
		}
		return revision
	}
}
