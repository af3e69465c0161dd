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
		Long: `Send all of a service's traffic to a backend, and wait for the proof. Several services move in one release.

If a proxy rejects the release, or its probes fail, the server rolls it back; see --on-failure.
The old backend may still have open requests afterwards. Run "controlplane drain" before you stop it.`,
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
		Long: `Undo a service's last traffic change, or one release, and wait for the proof.
A second rollback changes nothing. To go forward again, use "controlplane switch".`,
		Example: "  controlplane rollback shop\n  controlplane rollback web,api\n  controlplane rollback --of v7",
	}
	ifLive := ifLiveFlag(cmd)
	of := cmd.Flags().String("of", "", "undo only this `RELEASE`, like v7; it may be an apply")

	return publishing(cmd, func(s session, options api.Options) (release.Release, error) {
		target := api.Target{Service: s.arg(), IfLive: *ifLive}
		return s.client.Rollback(s.ctx, api.Rollback{Of: *of, Target: target, Options: options})
	})
}

func ifLiveFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("if-live", "", "refuse unless this `BACKEND` has the traffic now")
}

// revisionFlag returns a function that gives nil if the flag is absent. An empty value, as of a variable that CI did not set, is kept.
func revisionFlag(cmd *cobra.Command) func() *string {
	revision := cmd.Flags().String("revision", "",
		"refuse unless each ready instance reports this `BUILD` in verify.revision_header; --force does not override this")
	return func() *string {
		if !cmd.Flags().Changed("revision") {
			return nil
		}
		return revision
	}
}
