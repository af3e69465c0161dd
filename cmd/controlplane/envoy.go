package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/cli"
	"example.com/controlplane/internal/envoy"
)

func envoyCommand() *cobra.Command {
	var o envoy.Options
	cmd := &cobra.Command{
		Use:     "envoy --node ID [-- ENVOY'S FLAGS]",
		Short:   "Run an Envoy as a proxy, and stop it without losing a request",
		GroupID: cli.Setup,
		Args:    onlyAfterDashes,
		Long: `Write a bootstrap, and run an Envoy with it as a proxy of the fleet.

On SIGTERM or Ctrl-C this command closes the listeners, waits for the open requests, stops Envoy,
tells the server that the proxy is gone, and exits 0. A second signal ends the wait for requests.
If Envoy ends by itself, this command exits with Envoy's exit code.`,
		Example: `  controlplane envoy --node edge-1
  controlplane envoy --node edge-2 --admin 127.0.0.1:19902 -- --concurrency 2`,
	}
	flags := cmd.Flags()
	program := flags.String("envoy", "", "the `PATH` of Envoy (default: $ENVOY_BIN, or envoy on PATH)")
	flags.DurationVar(&o.DrainTimeout, "drain-timeout", 30*time.Second, "how long open requests may take after SIGTERM")
	flags.StringVar(&o.StandbyDir, "standby-dir", "",
		"keep a copy of the config in this `DIR`, so that Envoy can start while the server is down")
	completeFlags := bootstrapFlags(cmd, &o.Bootstrap)
	newLog := logFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("standby", "standby-dir")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		o.Args = args
		if err := completeFlags(); err != nil {
			return err
		}
		if err := checkEnvoyOptions(o); err != nil {
			return api.BadRequest.Errorf("%v", err)
		}
		if o.Log, err = newLog(); err != nil {
			return err
		}
		if o.TLS, err = upstreamTLS(o.Bootstrap); err != nil {
			return err
		}
		if o.Path, err = envoy.Find(*program); err != nil {
			return err
		}
		o.Hurry = secondSignal()

		err = envoy.Run(cmd.Context(), o)
		if exit, ended := errors.AsType[*envoy.Exit](err); ended {
			o.Log.Error(exit.Error())
			return cli.ExitStatus(exit.Code)
		}
		return err
	}
	return cmd
}

func onlyAfterDashes(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		return errors.New(`Envoy's own flags go after "--"`) //nolint:staticcheck // Envoy is a name.
	}
	return nil
}

func checkEnvoyOptions(o envoy.Options) error {
	if o.DrainTimeout < 0 {
		return errors.New("--drain-timeout cannot be negative")
	}
	if _, err := o.Bootstrap.YAML(); err != nil {
		return err
	}
	return envoy.CheckArgs(o.Args)
}

// sameSignalWithin is how long further signals count as the first. A parent such as timeout signals both its child and the group.
const sameSignalWithin = time.Second

// secondSignal returns a channel that is closed at the second SIGTERM or Ctrl-C. Neither ends the process from now on.
func secondSignal() <-chan struct{} {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)

	second := make(chan struct{})
	go func() {
		<-signals
		first := time.Now()
		for range signals {
			if time.Since(first) >= sameSignalWithin {
				break
			}
		}
		close(second)
	}()
	return second
}
