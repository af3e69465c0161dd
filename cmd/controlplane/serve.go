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
		Short:   "Run the control plane",
		GroupID: cli.Setup,
		Args:    cobra.NoArgs,
		Long: `Run the control plane. Each flag can also be set as CONTROLPLANE_<FLAG>.

--config is applied to an empty store, and again when the file has changed. Once a
config has been applied through the API, that one stands.

A port that is not on loopback needs credentials, or --insecure.

With --etcd, this is one of any number of replicas, each of which takes every call and proxy.`,
	}
	flags := cmd.Flags()
	config := flags.String("config", "", "the config `FILE`")
	flags.BoolVar(&o.Prune, "prune", false, "let a changed --config remove services and listeners")
	checkStore := storeFlags(cmd, &o.Data, &o.Etcd)
	flags.StringVar(&o.Name, "name", "", "this replica's `NAME` in lists and logs (default: its host's, and the port of --xds)")
	flags.StringVar(&o.Peer, "peer", "", "the `ADDR` that the other replicas connect to (default: the host of --xds, and any free port)")
	flags.StringVar(&o.Advertise, "advertise", "", "the `HOST` or host:port by which they reach --peer (default: its own IP)")
	flags.DurationVar(&o.Lease, "lease", replica.DefaultLease, "how long the replicas wait before they replace a leader that has gone")
	flags.StringVar(&o.Certs, "certs", "", "the `DIR` that the config's relative paths start from (default: that of --config)")
	flags.IntVar(&o.Retention, "retention", control.DefaultRetention, "how many releases the history keeps")
	flags.StringVar(&o.HTTP, "http", "127.0.0.1:19000", "the API's `ADDR`")
	flags.StringVar(&o.PublicURL, "public-url", "", "the `URL` at which people reach the dashboard, for links in notifications (default: that of --http)")
	flags.StringVar(&o.HTTPTLS.Cert, "http-cert", "", "serve the API over TLS with this certificate `FILE`")
	flags.StringVar(&o.HTTPTLS.Key, "http-key", "", "its key `FILE`")
	flags.StringVar(&o.XDS, "xds", defaultXDS, "the `ADDR` that proxies connect to")
	flags.StringVar(&o.XDSTLS.Cert, "xds-cert", "", "serve xDS over TLS with this certificate `FILE`")
	flags.StringVar(&o.XDSTLS.Key, "xds-key", "", "its key `FILE`")
	flags.StringVar(&o.ClientCA, "xds-client-ca", "", "admit proxies whose certificate this CA `FILE` signed; its OU is their group")
	flags.StringVar(&o.AdminToken, "admin-token", "", "an admin's `TOKEN` that is not stored; best set as a variable")
	flags.BoolVar(&o.Insecure, "insecure", false, "allow ports beyond loopback with no credentials")
	flags.StringSliceVar(&o.AllowedHosts, "allowed-hosts", nil, "further `NAMES` that the API answers to while it has no tokens")
	flags.DurationVar(&o.EmptyGracePeriod, "doubt-empty", discovery.DefaultEmptyGracePeriod,
		"how long a source must list no instance before that is believed")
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
	flags.StringVar(dir, "data", "data", "the database's `DIR`")
	flags.StringSliceVar(&etcd.URLs, "etcd", nil, "keep the state in the etcd at these `URLS` instead")
	flags.StringVar(&etcd.Prefix, "etcd-prefix", "/controlplane", "the `PREFIX` of this installation's keys")
	flags.StringVar(&etcd.CA, "etcd-ca", "", "the CA `FILE` that signed etcd's certificates (default: the system's roots)")
	flags.StringVar(&etcd.Client.Cert, "etcd-cert", "", "a client certificate `FILE` for etcd")
	flags.StringVar(&etcd.Client.Key, "etcd-key", "", "its key `FILE`")
	flags.StringVar(&etcd.User, "etcd-user", "", "the `NAME` of a user in etcd")
	flags.StringVar(&etcd.Password, "etcd-password", "", "that user's `PASSWORD`; best set as a variable")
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
	name := cmd.Flags().String("log-level", "info", "the least `LEVEL` to log: debug, info, warn or error")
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
