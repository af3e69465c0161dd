package main

import (
	"github.com/spf13/cobra"

	"example.com/controlplane/internal/cli"
	"example.com/controlplane/internal/demo"
)

func demoCommand() *cobra.Command {
	o := demo.Options{Version: version()}
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Try it: run the server, an Envoy and two backends on this machine",
		GroupID: cli.Setup,
		Args:    cobra.NoArgs,
		Example: `  controlplane demo
  controlplane demo --port-offset 100`,
	}
	cmd.Flags().StringVar(&o.Envoy, "envoy", "", "the `PATH` of Envoy (default: $ENVOY_BIN, or envoy on PATH)")
	cmd.Flags().IntVar(&o.Offset, "port-offset", 0, "add `N` to every port number, if the usual ports are taken")
	newLog := logFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if o.Log, err = newLog(); err != nil {
			return err
		}
		o.Out = cmd.OutOrStdout()
		return demo.Run(cmd.Context(), o)
	}
	cmd.AddCommand(demoBackendCommand())
	return cmd
}

func demoBackendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backend NAME ADDR",
		Short:   "Run one backend, which answers every request with its name",
		Args:    cobra.ExactArgs(2),
		Example: "  controlplane demo backend green 127.0.0.1:8082",
	}
	revision := cmd.Flags().String("revision", "", "report this `BUILD` in the header X-Revision")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return demo.Backend(cmd.Context(), args[0], *revision, args[1])
	}
	return cmd
}
