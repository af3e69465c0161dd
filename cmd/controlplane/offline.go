package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/cli"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/server"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

func validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "validate",
		Short:   "Check a config, with no server",
		GroupID: cli.Config,
	}
	name := cli.FileArgument(cmd)
	dir := cmd.Flags().String("certs", "", "the `DIR` that the config's relative paths start from (default: the file's)")
	skipCerts := cmd.Flags().Bool("skip-certs", false, "do not read certificates and keys, as where only the server has them")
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

func restoreCommand() *cobra.Command {
	var dir string
	var etcd server.Etcd
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Make a data folder, or a prefix in etcd, from a backup",
		GroupID: cli.Operate,
		Args:    cobra.ExactArgs(1),
		Long: `Make a data folder, or a prefix in etcd, from a backup of either; - is the standard input. No server needs to run.
FILE may also be a controlplane.db that the server refuses for a damaged meta page.

The lost server may have made releases after the backup, and no version is used twice.
So numbering goes on from --after, or else from the time in milliseconds.`,
	}
	checkStore := storeFlags(cmd, &dir, &etcd)
	after := cmd.Flags().String("after", "", "a `VERSION` that the lost server surely did not pass")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkStore(); err != nil {
			return err
		}
		generation, ok := release.ParseVersion(*after)
		if !ok && *after != "" {
			return api.BadRequest.Errorf("--after %q is not a version like v120", *after)
		}

		backup, err := openInput(args[0])
		if err != nil {
			return err
		}
		defer backup.Close()

		next, err := restore(cmd.Context(), backup, generation, dir, etcd)
		if errors.Is(err, store.ErrOccupied) {
			return api.Conflict.Errorf("%v", err)
		}
		if err != nil {
			return fmt.Errorf("restore %s: %w", args[0], err)
		}

		serveFlags := fmt.Sprintf("--data %q", dir)
		if len(etcd.URLs) > 0 {
			serveFlags = "--etcd " + strings.Join(etcd.URLs, ",") + " --etcd-prefix " + etcd.Prefix
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Restored; no new release will be numbered below %s. "+
			"Put the certificate files in place, and run: controlplane serve %s --certs DIR\n", release.Version(next), serveFlags)
		return err
	}
	return cmd
}

// openInput opens a file, or the standard input for the name -.
func openInput(name string) (*os.File, error) {
	if name == "-" {
		return os.Stdin, nil
	}
	return os.Open(name)
}

// restore writes a backup to etcd if etcd has URLs, and otherwise to dir. It returns the lowest generation of the next release.
func restore(ctx context.Context, backup io.Reader, after uint64, dir string, etcd server.Etcd) (uint64, error) {
	contents, next, err := history.ReadBackup(backup, after)
	if err != nil {
		return 0, err
	}
	if len(etcd.URLs) == 0 {
		return next, store.Restore(dir, contents)
	}

	db, err := etcd.Dial(ctx)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	return next, db.Restore(ctx, contents)
}
