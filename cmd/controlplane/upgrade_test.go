package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/cli"
)

// This is a part of test/upgrade, which cannot import the commands of package main.
func TestTheReleasedCommandsAndFlagsAreStillThere(t *testing.T) {
	fixtures, err := filepath.Glob("../../test/upgrade/testdata/release*/commands.txt")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)

	today := describeCommand(rootCommand(t))
	for _, fixture := range fixtures {
		content, err := os.ReadFile(fixture)
		require.NoError(t, err)

		for released := range strings.SplitSeq(strings.TrimSpace(string(content)), "\n") {
			if !slices.Contains(today, released) {
				t.Errorf("released, and now gone or changed: %s", released)
			}
		}
	}
}

// rootCommand runs "controlplane version", which builds the whole tree of commands.
func rootCommand(t *testing.T) *cobra.Command {
	original := os.Args
	defer func() { os.Args = original }()
	os.Args = []string{"controlplane", "version"}

	local := localCommands()
	require.Zero(t, cli.Run(t.Context(), "test", local...))
	return local[0].Root()
}

// describeCommand returns one line for each fact that a script can depend on, for a command and all below it.
func describeCommand(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	facts := []string{path}
	for _, alias := range cmd.Aliases {
		facts = append(facts, path+": alias "+alias)
	}

	describeFlag := func(flag *pflag.Flag) {
		name := path + " --" + flag.Name
		facts = append(facts, fmt.Sprintf("%s: %s, default %q", name, flag.Value.Type(), flag.DefValue))
		if flag.Shorthand != "" {
			facts = append(facts, name+": shorthand -"+flag.Shorthand)
		}
		if flag.NoOptDefVal != "" {
			facts = append(facts, name+": with no value "+flag.NoOptDefVal)
		}
		for _, variable := range flag.Annotations["variable"] {
			facts = append(facts, name+": variable "+variable)
		}
	}
	cmd.LocalFlags().VisitAll(describeFlag)
	cmd.InheritedFlags().VisitAll(describeFlag)

	for _, sub := range cmd.Commands() {
		facts = append(facts, describeCommand(sub)...)
	}
	return facts
}
