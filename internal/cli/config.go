package cli

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

//go:embed starter.yaml
var starter []byte

// PrintValid says that a config is valid, and gives its warnings.
func PrintValid(w io.Writer, warnings spec.Problems, asJSON bool) error {
	var lines []string
	switch {
	case !asJSON:
		for _, warning := range warnings {
			lines = append(lines, "warning: "+printable(warning.String()))
		}
		lines = append(lines, "The config is valid.")
	case len(warnings) == 0:
		lines = append(lines, `{"valid": true}`)
	default:
		list, err := json.Marshal(warnings)
		if err != nil {
			return err
		}
		lines = append(lines, fmt.Sprintf(`{"valid": true, "warnings": %s}`, list))
	}

	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a first config file, with comments",
		GroupID: Config,
		Args:    cobra.NoArgs,
		Example: `  controlplane init
  controlplane init -f shop.yaml`,
	}
	name := FileFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *name == "-" {
			_, err := cmd.OutOrStdout().Write(starter)
			return err
		}

		if err := writeStarter(*name); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Edit it, then run: controlplane serve --config %[1]s\n", printable(*name))
		return nil
	}
	return cmd
}

func writeStarter(name string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return api.Conflict.Errorf("%s exists, and was left alone; name another file with -f", name)
	}
	if err != nil {
		return err
	}

	_, err = file.Write(starter)
	return errors.Join(err, file.Close())
}

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diff",
		Short:   "Show what applying a config file would change",
		GroupID: Config,
		Long:    "Compare a config file with the config that the server uses now. This changes nothing.",
		Example: "  controlplane diff controlplane.yaml",
	}
	name := FileArgument(cmd)

	return remote(cmd, func(s session) error {
		file, err := ReadFile(*name)
		if err != nil {
			return err
		}

		diff, err := s.client.Diff(s.ctx, file)
		if err != nil {
			return err
		}
		return s.show(diff, func() {
			if !diff.Changed {
				s.linef("No change.")
				s.changes(nil, diff.Warnings)
				return
			}
			s.linef("Applying %s would:", file.Name)
			s.changes(diff.Changes, diff.Warnings)
			if diff.NeedsPrune {
				s.linef("The removals need --prune.")
			}
		})
	})
}

func applyCommand() *cobra.Command {
	var p api.Apply
	cmd := &cobra.Command{
		Use:     "apply",
		Short:   "Apply a config file, and wait for the proof",
		GroupID: Config,
		Long: `Apply a config file, and wait for the proof.

An apply never moves traffic from one backend to another; "controlplane switch" does that.
If the config has not changed, no release is made. To undo an apply, run "controlplane rollback --of VERSION".`,
		Example: `  controlplane apply controlplane.yaml
  controlplane apply controlplane.yaml --prune --reason 'remove the old shop'`,
	}
	name := FileArgument(cmd)
	cmd.Flags().BoolVar(&p.Prune, "prune", false, "allow the removal of services and listeners")
	publish := publishing(cmd, func(s session, options api.Options) (release.Release, error) {
		p.Options = options
		return s.client.Apply(s.ctx, p)
	}).RunE

	// The file is read once, before the first try.
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if p.File, err = ReadFile(*name); err != nil {
			return err
		}
		return publish(cmd, args)
	}
	return cmd
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print the config that the server uses, with the defaults filled in",
		GroupID: Config,
		Args:    cobra.NoArgs,
		Example: "  controlplane export > controlplane.yaml",
	}

	return remote(cmd, func(s session) error {
		config, err := s.client.Config(s.ctx)
		if err != nil {
			return err
		}
		text, err := spec.YAML(config)
		if err != nil {
			return err
		}
		return s.show(config, func() { s.text.Write(text) }) // YAML has its own escapes.
	})
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the config's JSON Schema, for editors",
		GroupID: Config,
		Args:    cobra.NoArgs,
		Example: "  controlplane schema > config.schema.json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := api.ConfigSchema()
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(schema)
			return err
		},
	}
}
