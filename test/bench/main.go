// Command bench measures the server against its last release, against three baselines, and against
// Envoy's barest config. It needs Linux. docs/scale.md has the method.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// options names the programs that are run.
type options struct {
	binary   string
	released string
	envoy    string
	etcd     string
}

func main() {
	root := benchCommand()
	root.AddCommand(soakCommand(), fleetCommand(), baselineCommand())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func benchCommand() *cobra.Command {
	var o options
	var planName string
	var only []string
	var limit time.Duration
	command := &cobra.Command{
		Use:          "bench",
		Short:        "Measure the server, and hold the ratios against their targets",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			b, err := newBench(o, planName)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), limit, fmt.Errorf("the --limit of %s is used up", limit))
			defer cancel()
			return b.run(ctx, only)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.binary, "binary", "bin/controlplane", "today's server")
	flags.StringVar(&o.released, "released", "", "the released server")
	flags.StringVar(&o.envoy, "envoy", "envoy", "the program that is Envoy")
	flags.StringVar(&o.etcd, "etcd", "etcd", "the program that is etcd")
	flags.StringVar(&planName, "plan", "full", "full; quick, for the targets alone; or tiny, which only tests the benchmark")
	flags.StringSliceVar(&only, "parts", nil, fmt.Sprint("run only some of ", partNames()))
	flags.DurationVar(&limit, "limit", 13*time.Minute, "stop after this time, and print what was measured")
	_ = command.MarkFlagRequired("released") // It fails only for an unknown flag.
	return command
}

func soakCommand() *cobra.Command {
	var o options
	var s soak
	command := &cobra.Command{
		Use:   "soak",
		Short: "Check that the heap, the goroutines and the database stay level",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context(), o) },
	}
	flags := command.Flags()
	flags.StringVar(&o.binary, "binary", "bin/controlplane", "the server")
	flags.IntVar(&s.proxies, "proxies", 1000, "the size of the fleet")
	flags.IntVar(&s.services, "services", 10, "the size of the config")
	flags.IntVar(&s.releases, "releases", 10_000, "how many switches to make; the history keeps a tenth")
	return command
}

// fleetCommand is how the bench starts a simulated fleet in a process of its own.
func fleetCommand() *cobra.Command {
	return &cobra.Command{Use: "fleet", Hidden: true, Run: func(*cobra.Command, []string) { serveFleet() }}
}

// baselineCommand is how the bench starts a baseline in a process of its own.
func baselineCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "baseline NAME CONFIG HTTP XDS",
		Hidden: true,
		Args:   cobra.ExactArgs(4),
		RunE: func(cmd *cobra.Command, args []string) error {
			return serveBaseline(cmd.Context(), args[0], args[1], args[2], args[3])
		},
	}
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
