package main

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/cli"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

func validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "validate",
		Short:   "Check a config file; this needs no server",
		GroupID: cli.Config,
		Example: "  controlplane validate controlplane.yaml",
	}
	name := cli.FileArgument(cmd)
	dir := cmd.Flags().String("certs", "", "the `DIR` that the config's relative paths start from (default: the file's)")
	skipCerts := cmd.Flags().Bool("skip-certs", false, "do not read certificates and keys; use this where only the server has those files")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := cli.ReadFile(*name)
		if err != nil {
			return err
		}
		checks := []spec.Check{snapshot.Check}
		if !*skipCerts {
			checks = append(checks, certs.Dir(cmp.Or(*dir, filepath.Dir(*name))).Check)
		}
		_, warnings, err := spec.ParseWithWarnings(file.Name, file.Data, checks...)
		if err != nil {
			return err
		}
		return cli.PrintValid(cmd.OutOrStdout(), warnings, *asJSON)
	}
	return cmd
}
