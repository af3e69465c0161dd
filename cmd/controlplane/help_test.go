package main

import (
	"regexp"
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// exampleCall matches the arguments of one call in an example, up to the shell's next operator or comment.
	exampleCall = regexp.MustCompile(`(?m)(?:^ +|&& )controlplane ([^&>#\n]+)`)
	shellWord   = regexp.MustCompile(`'[^']*'|\S+`)
)

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if !slices.Contains([]string{"help", "completion", "version"}, sub.Name()) {
			all = append(all, allCommands(sub)...)
		}
	}
	return all
}

func TestEachCommandHasAnExampleThatParses(t *testing.T) {
	root := rootCommand(t)
	for _, cmd := range allCommands(root) {
		if !cmd.HasSubCommands() {
			assert.Contains(t, cmd.Example, cmd.CommandPath())
			assert.Contains(t, cmd.UsageString(), "Examples:")
		}

		for _, call := range exampleCall.FindAllStringSubmatch(cmd.Example, -1) {
			called, args, err := root.Find(shellWord.FindAllString(call[1], -1))
			require.NoError(t, err, call[0])
			require.NoError(t, called.ParseFlags(args), call[0])
			assert.NoError(t, called.ValidateArgs(called.Flags().Args()), call[0])
			assert.NoError(t, called.ValidateRequiredFlags(), call[0])
		}
	}
}
