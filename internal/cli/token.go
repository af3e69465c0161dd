package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
)

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Create, list and revoke tokens",
		GroupID: Operate,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	list := &cobra.Command{
		Use:     "list",
		Short:   "List the tokens",
		Args:    cobra.NoArgs,
		Example: "  controlplane token list",
	}
	revoke := &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Make a token invalid at once",
		Args:    cobra.ExactArgs(1),
		Example: "  controlplane token revoke shop-ci",
	}
	cmd.AddCommand(createTokenCommand(), remote(list, listTokens), remote(revoke, revokeToken))
	return cmd
}

func createTokenCommand() *cobra.Command {
	var grant api.Grant
	cmd := &cobra.Command{
		Use:   "create NAME --role ROLE",
		Short: "Create a token, and print it once",
		Args:  cobra.ExactArgs(1),
		Long: `Create a token, and print it. It cannot be shown again.

Roles:
  read      read the state and the history
  register  also register instances
  release   also switch, roll out and roll back
  admin     also apply configs, freeze, back up, and manage proxies and tokens
  proxy     connect to the xDS port as a proxy of one group; no access to the API

After you create the first API token, every API call needs a token, so the first must have the role admin.
After you create the first proxy token, every proxy needs a token or a client certificate.`,
		Example: `  controlplane token create ops --role admin
  controlplane token create shop-ci --role release --services shop
  controlplane token create edge --role proxy --group edge`,
	}
	cmd.Flags().StringVar((*string)(&grant.Role), "role", "", "the `ROLE`: read, register, release, admin or proxy")
	cmd.Flags().StringSliceVar(&grant.Services, "services", nil,
		"for the roles release and register: limit the token to these `SERVICES` (default: all)")
	cmd.Flags().StringVar(&grant.Group, "group", "", "for the role proxy: the `GROUP` that the proxy may join")

	return remote(cmd, func(s session) error {
		grant.Name = s.args[0]
		token, err := s.client.CreateToken(s.ctx, grant)
		if err != nil {
			return err
		}

		return s.show(token, func() {
			for _, warning := range token.Warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", printable(warning))
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "Keep this token: it is not shown again.")
			s.linef("%s", token.Secret)
		})
	})
}

func listTokens(s session) error {
	tokens, err := s.client.AllTokens(s.ctx)
	if err != nil {
		return err
	}
	return s.show(api.Tokens{Tokens: tokens}, func() {
		table(s.output, "NAME ROLE LIMITED_TO CREATED REVOKED", tokens, func(t api.Token) []string {
			revoked := ""
			if t.RevokedAt != nil {
				revoked = formatTime(*t.RevokedAt)
			}
			return []string{t.Name, string(t.Role), strings.Join(t.Services, ",") + t.Group, formatTime(t.CreatedAt), revoked}
		})
	})
}

func revokeToken(s session) error {
	token, err := s.client.RevokeToken(s.ctx, s.args[0])
	if err != nil {
		return err
	}
	return s.show(token, func() { s.linef("%s is revoked.", token.Name) })
}
