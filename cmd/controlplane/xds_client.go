package main

import (
	"crypto/tls"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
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
