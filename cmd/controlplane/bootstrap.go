package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/cli"
	"example.com/controlplane/internal/snapshot"
)

// bootstrapFlags adds the flags that describe an Envoy's bootstrap. Call the function that it returns after they are parsed.
func bootstrapFlags(cmd *cobra.Command, o *snapshot.Bootstrap) func() error {
	cmd.Flags().StringVar(&o.Node, "node", "", "the proxy's `ID` (Envoy's node.id); it must be unique")
	cmd.Flags().StringVar(&o.Admin, "admin", "127.0.0.1:19901", "the `ADDR` of Envoy's admin, which has no password: keep it private")
	cmd.Flags().StringVar(&o.Standby, "standby", "", "the `ADDR` of a standby, as host:port or unix:PATH")
	cmd.Flags().DurationVar(&o.StatsInterval, "stats-interval", snapshot.DefaultStatsInterval,
		"how often Envoy sends its stats, which guards and drains need; with 0 the server reads them from the admin")
	cmd.Flags().BoolVar(&o.AllStats, "all-stats", false,
		"keep all of Envoy's stats for each cluster; Envoy then sends several times more data to the server")
	cmd.Flags().Uint32Var(&o.MaxConnections, "max-connections", snapshot.DefaultMaxConnections,
		"refuse new clients when `N` connections are open; 0 means no limit")
	cmd.Flags().Uint32Var(&o.MaxHeapMiB, "max-heap-mib", snapshot.DefaultMaxHeapMiB,
		"answer new requests with 503 when Envoy's heap is close to `N` MiB; 0 means no limit")
	completeXDSFlags := xdsClientFlags(cmd, o)

	return func() error {
		if err := completeXDSFlags(); err != nil {
			return err
		}
		if o.Node == "" {
			return api.BadRequest.Errorf("--node is required: the proxy's own name, such as its host name")
		}
		intervalInRange := o.StatsInterval >= time.Second/4 && o.StatsInterval <= time.Minute
		if o.StatsInterval != 0 && !intervalInRange {
			return api.BadRequest.Errorf("--stats-interval must be from 250ms to 1m, or 0")
		}
		return nil
	}
}

func bootstrapCommand() *cobra.Command {
	var o snapshot.Bootstrap
	cmd := &cobra.Command{
		Use:     "bootstrap --node ID",
		Short:   "Print the bootstrap config for an Envoy",
		GroupID: cli.Setup,
		Args:    cobra.NoArgs,
		Long: `Print the bootstrap config for an Envoy, which connects it to this server over ADS.
--ca, --cert and --key are paths on the proxy's machine.`,
		Example: "  controlplane bootstrap --node edge-1 > envoy.yaml && envoy -c envoy.yaml",
	}
	output := cmd.Flags().StringP("output", "o", "", "write to this `FILE` instead of the standard output")
	forClient := cmd.Flags().Bool("grpc", false, "print the JSON file of a proxyless gRPC client instead, for $GRPC_XDS_BOOTSTRAP")
	completeFlags := bootstrapFlags(cmd, &o)
	envoyOnly := []string{
		"admin", "standby", "token", "token-file", "server-name", "stats-interval", "all-stats", "max-connections", "max-heap-mib",
	}
	for _, flag := range envoyOnly {
		cmd.MarkFlagsMutuallyExclusive("grpc", flag)
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := completeFlags(); err != nil {
			return err
		}

		encode := o.YAML
		if *forClient {
			encode = o.ClientJSON
		}
		text, err := encode()
		if err != nil {
			return api.BadRequest.Errorf("%v", err)
		}
		if *output != "" {
			return os.WriteFile(*output, text, 0o640) // It may hold a token.
		}
		_, err = cmd.OutOrStdout().Write(text)
		return err
	}
	return cmd
}
