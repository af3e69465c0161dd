//go:build lab

package lab

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestTheReadmeIsTrue types each command of the README into one shell. It needs Docker, and the lab's ports.
func TestTheReadmeIsTrue(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	require.NoError(t, err)
	var commands, outputs []string
	for _, block := range regexp.MustCompile("(?s)```console(\n.*?)```").FindAllStringSubmatch(string(readme), -1) {
		for _, step := range strings.Split(block[1], "\n$ ")[1:] {
			command, output, _ := strings.Cut(step, "\n")
			commands, outputs = append(commands, command), append(outputs, strings.TrimSpace(output))
		}
	}
	require.Greater(t, len(commands), 20)

	for name, from := range map[string]struct{ dir, files string }{"here": {".", ""}, "root": {"../..", "labs/02-xds/"}} {
		t.Run(name, func(t *testing.T) {
			t.Cleanup(func() { _ = exec.Command("docker", "compose", "down", "--volumes").Run() })
			// The pause is a reader's: the switch does not wait for Envoy.
			script := strings.Join(commands, "\nprintf '\\0'; sleep 0.2\n")
			shell := exec.Command("bash", "-c", strings.ReplaceAll(script, "-f - < ", "-f - < "+from.files))
			shell.Dir = from.dir
			printed, err := shell.CombinedOutput()
			require.NoError(t, err, "%s", printed)
			for i, got := range strings.Split(string(printed), "\x00") {
				for _, line := range strings.Split(outputs[i], "\n") { // Docker keeps no order between stdout and stderr.
					require.Regexp(t, "(?m)^"+strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")+"$", got, "$ %s", commands[i])
				}
			}
		})
	}
}
