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
		Short:   "Run blue, green, Envoy and the server on loopback",
		GroupID: cli.Setup,
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringVar(&o.Envoy, "envoy", "", "the `PATH` of Envoy (default: $ENVOY_BIN, or envoy on PATH)")
	cmd.Flags().IntVar(&o.Offset, "port-offset", 0, "add this to every port")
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
		Use:   "backend NAME ADDR",
		Short: "Run one backend, which answers every request with its name",
		Args:  cobra.ExactArgs(2),
	}
	revision := cmd.Flags().String("revision", "", "report this `BUILD` in the header X-Revision")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return demo.Backend(cmd.Context(), args[0], *revision, args[1])
	}
	return cmd
}
