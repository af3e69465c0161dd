package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/cli"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/server"
	"example.com/controlplane/internal/store"
)

func restoreCommand() *cobra.Command {
	var dir string
	var etcd server.Etcd
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Restore a backup into a new data folder, or into etcd",
		GroupID: cli.Operate,
		Args:    cobra.ExactArgs(1),
		Long: `Restore a backup into a new data folder, or under a new prefix in etcd. No server needs to run.
FILE is from "controlplane backup"; - is the standard input. It may also be a controlplane.db
that the server refuses because of a damaged meta page.

The lost server may have made releases after the backup, and a version must never be used twice.
So new versions start above --after or, without that flag, above the current time in milliseconds.`,
		Example: "  controlplane restore controlplane.backup --data new-data --after v500",
	}
	checkStore := storeFlags(cmd, &dir, &etcd)
	after := cmd.Flags().String("after", "", "a `VERSION` that is surely not below the lost server's last release")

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
