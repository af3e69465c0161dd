package main

import (
	"crypto/tls"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/cli"
	"example.com/controlplane/internal/server"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/standby"
)

// xdsClientFlags adds the flags that say how a proxy, or its standby, reaches the server.
// Call the function that it returns after the flags are parsed: it checks and completes them.
func xdsClientFlags(cmd *cobra.Command, o *snapshot.Bootstrap) func() error {
	flags := cmd.Flags()
	flags.StringVar(&o.Group, "group", "default", "the proxy's `GROUP` (Envoy's node.cluster), which selects its listeners")
	flags.StringSliceVar(&o.XDS, "xds", []string{defaultXDS}, "the server's xDS `ADDR`, or those of all replicas, separated by commas")
	// CONTROLPLANE_TOKEN is not read: it holds an API token, which must not end up on a proxy.
	flags.StringVar(&o.Token, "token", "", "a `TOKEN` of the role proxy")
	tokenFile := flags.String("token-file", "", "read the proxy's token from this `FILE`")
	flags.BoolVar(&o.TLS, "tls", false, "use TLS; --ca and --cert imply it")
	flags.StringVar(&o.CA, "ca", "", "the CA `FILE` that signed the server's certificate (default: the system's roots)")
	flags.StringVar(&o.ServerName, "server-name", "", "the `NAME` in the server's certificate (default: the first host of --xds)")
	flags.StringVar(&o.Client.Cert, "cert", "", "a client certificate `FILE`, whose OU is the group")
	flags.StringVar(&o.Client.Key, "key", "", "the key `FILE` for --cert")
	cmd.MarkFlagsRequiredTogether("cert", "key")
	cmd.MarkFlagsMutuallyExclusive("token", "token-file")
	return func() error { return completeXDSClient(o, *tokenFile) }
}

func completeXDSClient(o *snapshot.Bootstrap, tokenFile string) error {
	if tokenFile != "" {
		token, err := os.ReadFile(tokenFile)
		if err != nil {
			return api.BadRequest.Errorf("--token-file: %v", err)
		}
		o.Token = strings.TrimPrefix(string(token), "\ufeff")
	}
	o.Token = strings.TrimSpace(o.Token)

	if o.CA != "" || o.Client.Cert != "" || o.ServerName != "" {
		o.TLS = true
	}

	if len(o.XDS) == 0 {
		return api.BadRequest.Errorf("--xds needs an address like %s", defaultXDS)
	}
	for i, address := range o.XDS {
		o.XDS[i] = strings.TrimSpace(address)
		if _, _, err := net.SplitHostPort(o.XDS[i]); err != nil {
			return api.BadRequest.Errorf("--xds %q is not host:port", address)
		}
	}
	if !spec.ValidName(o.Group) {
		return api.BadRequest.Errorf("--group %q is not a name; %s", o.Group, spec.NameRule)
	}
	return nil
}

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

func standbyCommand() *cobra.Command {
	var upstream snapshot.Bootstrap
	cmd := &cobra.Command{
		Use:     "standby --dir DIR --listen ADDR",
		Short:   "Run beside a proxy, and serve it a copy of its config while the server is down",
		GroupID: cli.Setup,
		Args:    cobra.NoArgs,
		Long: `Keep a copy of a group's last proven config, and serve it over xDS to a proxy that starts while
the server is down. Pass the address of --listen to "controlplane bootstrap --standby" for that proxy.`,
		Example: "  controlplane standby --dir /var/lib/standby --listen 127.0.0.1:18001",
	}
	dir := cmd.Flags().String("dir", "", "the `DIR` for the copy, which holds the group's private keys")
	address := cmd.Flags().String("listen", "", "the `ADDR` to serve the copy on: a loopback address, or unix:PATH")
	completeFlags := xdsClientFlags(cmd, &upstream)
	newLog := logFlags(cmd)
	_ = cmd.MarkFlagRequired("dir") // It fails only for a name that is no flag.
	_ = cmd.MarkFlagRequired("listen")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := completeFlags(); err != nil {
			return err
		}
		o := standby.Options{Group: upstream.Group, Dir: *dir, Servers: upstream.XDS, Token: upstream.Token}
		if o.Log, err = newLog(); err != nil {
			return err
		}
		if o.TLS, err = upstreamTLS(upstream); err != nil {
			return err
		}
		listener, err := listenLocally(*address)
		if err != nil {
			return err
		}
		defer listener.Close()
		local, err := standby.Open(o)
		if err != nil {
			return err
		}
		return local.Serve(cmd.Context(), listener)
	}
	return cmd
}

func upstreamTLS(upstream snapshot.Bootstrap) (*tls.Config, error) {
	if !upstream.TLS {
		return nil, nil
	}
	config, err := certs.Client(upstream.CA, upstream.Client)
	if err != nil {
		return nil, api.BadRequest.Errorf("%v", err)
	}
	config.ServerName = upstream.ServerName
	return config, nil
}

// listenLocally takes an address that no other machine reaches, since a standby asks for no credentials.
func listenLocally(address string) (net.Listener, error) {
	path, isSocket := strings.CutPrefix(address, "unix:")
	if !isSocket {
		if !server.IsLoopback(address) {
			return nil, api.BadRequest.Errorf(
				"--listen %q must be on loopback, like 127.0.0.1:18001, or be unix:PATH: a standby hands out private keys", address)
		}
		return server.Listen("tcp", address, "--listen")
	}

	removeStaleSocket(path)
	return server.Listen("unix", path, "--listen")
}

// removeStaleSocket removes the socket that a killed standby has left. It leaves a socket in use, and any other file, alone.
func removeStaleSocket(path string) {
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
		return
	}
	info, err := os.Lstat(path)
	if err == nil && info.Mode().Type() == os.ModeSocket {
		_ = os.Remove(path) // If this fails, listening fails too, and says why.
	}
}
