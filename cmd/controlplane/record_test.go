//go:build record

package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var into = flag.String("into", "", "the folder of a new release, under test/upgrade/testdata")

// TestRecord writes the commands and flags of a new release. It never replaces a file.
func TestRecord(t *testing.T) {
	require.NotEmpty(t, *into, "name the folder with -into")
	path := filepath.Join(*into, "commands.txt")
	require.NoFileExists(t, path)

	facts := describeCommand(rootCommand(t))
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(facts, "\n")+"\n"), 0o644))
}
