// Package cli is the command line: the commands that call the API, and what all
// commands share, which is flags from the environment, output and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// The headings of the help.
const (
	Traffic   = "traffic"
	Config    = "config"
	Instances = "instances"
	Setup     = "setup"
	Operate   = "operate"
)

const rootHelp = `Move an Envoy fleet's traffic from blue to green, and prove that it moved.

Words used in this help:
  proxy      one Envoy; its group is its node.cluster
  service    the hosts and paths of one application
  backend    one Envoy cluster of a service, such as blue or green; the live backend gets the traffic
  instance   one endpoint of a backend
  release    one stored change, named like v7
  probe      a real request that the server sends through a proxy, as the service's verify describes it
  proof      each proxy has ACKed a release and, if the config enables these stages, shows it in
             its admin (active) and has passed a probe (verified)

You can leave out SERVICE if only one service can be switched, or if the config has a default_service.

Exit codes:
  0  success
  1  an error, such as a server that does not answer
  2  wrong usage, or an invalid config
  3  refused; nothing changed
  4  the release was published, and then a proxy rejected it, or its probes or its guard failed
  5  no proof: the time ran out, a later release replaced this one, or the outcome is unknown`

// helpWidth is the column at which the help of a flag wraps.
const helpWidth = 120

// Run runs the command that the process's arguments name, and returns its exit
// code. The local commands are those that need more than the API.
func Run(ctx context.Context, version string, local ...*cobra.Command) int {
	root := &cobra.Command{
		Use:   "controlplane",
		Short: "Move an Envoy fleet's traffic from blue to green, and prove that it moved",
		Long:  rootHelp,
		Example: `  controlplane demo            # try it on this machine; needs Envoy
  controlplane switch green    # in a second terminal
  controlplane rollback`,
		Version: version, SilenceErrors: true, SilenceUsage: true,
	}
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", fmt.Sprintf(".FlagUsagesWrapped %d", helpWidth)))
	root.AddGroup(
		&cobra.Group{ID: Traffic, Title: "Traffic:"},
		&cobra.Group{ID: Config, Title: "Config:"},
		&cobra.Group{ID: Instances, Title: "Instances:"},
		&cobra.Group{ID: Setup, Title: "Servers and proxies:"},
		&cobra.Group{ID: Operate, Title: "Operations:"},
	)
	root.AddCommand(switchCommand(), rollbackCommand(), rolloutCommand(), drainCommand(), trafficCommand(), maintenanceCommand())
	root.AddCommand(liveCommand(), idleCommand(), statusCommand(), releasesCommand(), explainCommand(), nodesCommand())
	root.AddCommand(endpointsCommand(), registerCommand(), awaitCommand())
	root.AddCommand(initCommand(), diffCommand(), routeCommand(), applyCommand(), exportCommand(), schemaCommand())
	root.AddCommand(freezeCommand(), unfreezeCommand(), backupCommand(), doctorCommand(), replicasCommand(), tokenCommand())
	root.AddCommand(acmeCommand(), notifyCommand())
	root.AddCommand(versionCommand(version))
	root.AddCommand(local...)

	started := false
	wrapCommands(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	status, isExitStatus := errors.AsType[ExitStatus](err)
	switch {
	case err == nil:
		return 0
	case isExitStatus:
		return int(status)
	case !started: // Cobra refused the arguments.
		fmt.Fprintf(os.Stderr, "controlplane: %s\nSee \"%s --help\".\n", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return exitUsage
	}
	printError(cmd, err)
	return exitCode(err)
}

// wrapCommands makes each command read its environment, and set started, before it runs.
func wrapCommands(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := readEnvironment(cmd.Flags()); err != nil {
				return err
			}
			*started = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		wrapCommands(sub, started)
	}
}

func versionCommand(version string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
	}
	out := newOutput(cmd)

	cmd.RunE = func(*cobra.Command, []string) error {
		return out.show(map[string]string{"version": version}, func() { out.linef("controlplane %s", version) })
	}
	return cmd
}
