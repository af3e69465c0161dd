package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// FileFlag adds -f, and returns where it puts the name.
func FileFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("file", "f", "controlplane.yaml", "the config `FILE`; - is the standard input or output")
}

// FileArgument is [FileFlag] for a command that reads the file. Such a command also takes the name as its argument.
func FileArgument(cmd *cobra.Command) *string {
	name := FileFlag(cmd)
	cmd.Use += " [FILE]"
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 || (len(args) == 1 && cmd.Flags().Changed("file")) {
			return errors.New("name one file: as the argument, or with -f")
		}
		if len(args) == 1 {
			*name = args[0]
		}
		return nil
	}
	return name
}

// ReadFile reads a config file, or as much as shows that it is too large.
func ReadFile(name string) (api.File, error) {
	file := os.Stdin
	if name == "-" {
		name = "stdin"
	} else {
		opened, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			return api.File{}, api.BadRequest.Errorf(`%v; name the config file, or write one with "controlplane init"`, err)
		}
		if err != nil {
			return api.File{}, api.BadRequest.Errorf("%v", err)
		}
		file = opened
	}
	defer file.Close()

	data, err := io.ReadAll(io.LimitReader(file, spec.MaxFileSize+1))
	if err != nil {
		return api.File{}, api.BadRequest.Errorf("%v", err)
	}
	return api.File{Name: name, Data: data}, nil
}
