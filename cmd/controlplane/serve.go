package main

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/cli"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/replica"
	"example.com/controlplane/internal/server"
)

const defaultXDS = "127.0.0.1:18000"

func serveCommand() *cobra.Command {
	o := server.Options{Version: version()}
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Run the server: xDS, the API and the dashboard",
		GroupID: cli.Setup,
		Args:    cobra.NoArgs,
		Long: `Run the server: xDS, the API and the dashboard.
Each flag can also be set in the environment: --http-cert as CONTROLPLANE_HTTP_CERT, and so on.

At start, the server applies --config if its database is empty, or if the file has changed.
But after a config has been applied through the API, the server keeps that config and does not apply the file.

A port that is not on loopback needs tokens or client certificates, or --insecure.

With --etcd, the server is one of several replicas. Each replica accepts every API call and every proxy.`,
		Example: `  controlplane serve --config controlplane.yaml
  controlplane serve --config controlplane.yaml --data /var/lib/controlplane --log-format json`,
	}
	flags := cmd.Flags()
	config := flags.String("config", "", "the config `FILE`")
	flags.BoolVar(&o.Prune, "prune", false, "let a changed --config remove services and listeners")
	checkStore := storeFlags(cmd, &o.Data, &o.Etcd)
	flags.StringVar(&o.Name, "name", "", "this replica's `NAME` in lists and logs (default: the host name and the port of --xds)")
	flags.StringVar(&o.Peer, "peer", "", "the `ADDR` that the other replicas connect to (default: the host of --xds, and any free port)")
	flags.StringVar(&o.Advertise, "advertise", "",
		"the `HOST` or host:port at which the other replicas reach --peer (default: this replica's IP)")
	flags.DurationVar(&o.Lease, "lease", replica.DefaultLease, "how long the replicas wait before they replace a leader that has stopped")
	flags.StringVar(&o.Certs, "certs", "", "the `DIR` that the config's relative paths start from (default: that of --config)")
	flags.IntVar(&o.Retention, "retention", control.DefaultRetention, "how many releases the history keeps")
	flags.StringVar(&o.HTTP, "http", "127.0.0.1:19000", "the `ADDR` of the API and the dashboard")
	flags.StringVar(&o.PublicURL, "public-url", "", "the `URL` at which people reach the dashboard, for links in notifications (default: that of --http)")
	flags.StringVar(&o.HTTPTLS.Cert, "http-cert", "", "serve the API over TLS with this certificate `FILE`")
	flags.StringVar(&o.HTTPTLS.Key, "http-key", "", "the key `FILE` for --http-cert")
	flags.StringVar(&o.XDS, "xds", defaultXDS, "the `ADDR` that proxies connect to")
	flags.StringVar(&o.XDSTLS.Cert, "xds-cert", "", "serve xDS over TLS with this certificate `FILE`")
	flags.StringVar(&o.XDSTLS.Key, "xds-key", "", "the key `FILE` for --xds-cert")
	flags.StringVar(&o.ClientCA, "xds-client-ca", "",
		"accept proxies with a client certificate from the CA in this `FILE`; the certificate's OU is the proxy's group")
	flags.StringVar(&o.AdminToken, "admin-token", "",
		"a `TOKEN` with the role admin, which is not stored; prefer $CONTROLPLANE_ADMIN_TOKEN to this flag")
	flags.BoolVar(&o.Insecure, "insecure", false, "allow ports that are not on loopback to work without tokens or client certificates")
	flags.StringSliceVar(&o.AllowedHosts, "allowed-hosts", nil,
		"more host `NAMES` that the API accepts in the Host header while it has no tokens")
	flags.DurationVar(&o.EmptyGracePeriod, "doubt-empty", discovery.DefaultEmptyGracePeriod,
		"when a source suddenly lists no instance, keep its old list for this long")
	flags.StringSliceVar(&o.DNS, "dns", nil, "the DNS `SERVERS` for backends, as IP:port (default: those of /etc/resolv.conf)")
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "the kubeconfig `FILE` (default: as kubectl finds it, or the pod's own account)")
	newLog := logFlags(cmd)
	flags.VisitAll(cli.FromEnvironment)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if o.Log, err = newLog(); err != nil {
			return err
		}
		if err := checkStore(); err != nil {
			return err
		}

		o.Certs = cmp.Or(o.Certs, filepath.Dir(*config))
		if *config != "" {
			file, err := cli.ReadFile(*config)
			if err != nil {
				return err
			}
			o.Config = &file
		}
		return server.Run(cmd.Context(), o)
	}
	return cmd
}

// storeFlags adds the flags that say where the state is kept. The function that it returns checks them after parsing.
func storeFlags(cmd *cobra.Command, dir *string, etcd *server.Etcd) func() error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(dir, "data", "data", "the `DIR` of the database")
	flags.StringSliceVar(&etcd.URLs, "etcd", nil, "keep the state in etcd at these `URLS`, and not in --data")
	flags.StringVar(&etcd.Prefix, "etcd-prefix", "/controlplane", "the `PREFIX` of this installation's keys")
	flags.StringVar(&etcd.CA, "etcd-ca", "", "the CA `FILE` that signed etcd's certificates (default: the system's roots)")
	flags.StringVar(&etcd.Client.Cert, "etcd-cert", "", "a client certificate `FILE` for etcd")
	flags.StringVar(&etcd.Client.Key, "etcd-key", "", "the key `FILE` for --etcd-cert")
	flags.StringVar(&etcd.User, "etcd-user", "", "the `NAME` of a user in etcd")
	flags.StringVar(&etcd.Password, "etcd-password", "", "the `PASSWORD` of --etcd-user; prefer $CONTROLPLANE_ETCD_PASSWORD to this flag")
	flags.VisitAll(cli.FromEnvironment)
	cmd.Flags().AddFlagSet(flags)
	return func() (err error) {
		onEtcd := len(etcd.URLs) > 0
		flags.VisitAll(func(flag *pflag.Flag) {
			switch {
			case flag.Changed && onEtcd && flag.Name == "data":
				err = api.BadRequest.Errorf("--data and --etcd each name a store; give one, and check the CONTROLPLANE_ variables")
			case flag.Changed && !onEtcd && flag.Name != "data":
				err = api.BadRequest.Errorf("--%s needs the URLs of etcd, as --etcd", flag.Name)
			}
		})
		return err
	}
}

// logFlags adds the flags for logs, and returns a function that makes the logger after parsing.
func logFlags(cmd *cobra.Command) func() (*slog.Logger, error) {
	format := cmd.Flags().String("log-format", "text", "`FORMAT` of the log: text or json")
	name := cmd.Flags().String("log-level", "info", "the lowest `LEVEL` to log: debug, info, warn or error")
	return func() (*slog.Logger, error) {
		var level slog.Level
		if level.UnmarshalText([]byte(*name)) != nil {
			return nil, api.BadRequest.Errorf("--log-level %q is unknown; valid: debug, info, warn, error", *name)
		}

		options := &slog.HandlerOptions{Level: level}
		switch strings.ToLower(*format) {
		case "text":
			return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
		case "json":
			return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
		}
		return nil, api.BadRequest.Errorf("--log-format %q is unknown; valid: text, json", *format)
	}
}
