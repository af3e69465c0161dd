package cli

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/client"
	"example.com/controlplane/internal/spec"
)

// session is one run of a command that calls the API.
type session struct {
	*output
	ctx    context.Context
	client *client.Client
	args   []string
}

// arg returns the command's one optional argument.
func (s session) arg() string {
	if len(s.args) > 0 {
		return s.args[0]
	}
	return ""
}

// service returns the service that the optional argument means.
func (s session) service() (api.Service, error) {
	return s.client.Service(s.ctx, s.arg())
}

// remote makes a command one that calls the API.
func remote(cmd *cobra.Command, run func(session) error) *cobra.Command {
	out := newOutput(cmd)
	flags := cmd.Flags()
	server := flags.String("server", "http://127.0.0.1:19000",
		"the API's `URL`, or the URLs of all replicas, separated by commas ($CONTROLPLANE_SERVER)")
	token := flags.String("token", "", "an API `TOKEN` ($CONTROLPLANE_TOKEN)")
	ca := flags.String("ca", "", "the CA `FILE` that signed the API's certificate (default: the system's roots)")
	FromEnvironment(flags.Lookup("server"))
	FromEnvironment(flags.Lookup("token"))

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		timeout, _ := flags.GetDuration("timeout") // It is 0 for a command that has no such flag.
		if timeout < 0 {
			return api.BadRequest.Errorf("--timeout cannot be negative")
		}

		tlsConfig, err := certs.Client(*ca, spec.Files{})
		if err != nil {
			return api.BadRequest.Errorf("--ca: %v", err)
		}
		apiClient, err := client.New(*server, *token, tlsConfig)
		if err != nil {
			return api.BadRequest.Errorf("%v", err)
		}

		return run(session{output: out, ctx: cmd.Context(), client: apiClient, args: args})
	}
	return cmd
}

// serviceAndBackend reads the arguments [SERVICE] BACKEND.
func (s session) serviceAndBackend() (service, backend string) {
	if len(s.args) == 1 {
		return "", s.args[0]
	}
	return s.args[0], s.args[1]
}
