package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The bench fails if any proxy does not converge, and the soak if anything keeps growing. Neither judges speed.
func TestTheBenchAndTheSoakRunSmall(t *testing.T) {
	s := newSite(t)
	bench := filepath.Join(s.dir, "bench")
	run := func(program, line string) (string, error) {
		output, err := exec.CommandContext(t.Context(), program, strings.Fields(line)...).CombinedOutput()
		return string(output), err
	}
	output, err := run("go", "build -o "+bench+" ../bench")
	require.NoError(t, err, output)

	// Today's binary stands in for the released one, so that the test needs no git.
	tiny := "--plan tiny --binary " + binary + " --released " + binary + " --etcd " + s.find("etcd")
	output, err = run(bench, tiny+" --envoy "+envoyBinary)
	require.NoError(t, err, output)
	assert.Regexp(t, `A switch under churn, until the last ACK( \| [0-9.,]+){3} \|\n`, output)
	assert.Regexp(t, `\| 100 \| 2( \| [0-9.,]+){6} \|\n`, output, "each server has made a switch")
	assert.Regexp(t, `barest static config( \| [0-9.]+){2} \| 1.10 \| (met|missed) \|\n`, output)
	assert.NotContains(t, output, "not measured")

	// A part that fails does not stop the next.
	output, err = run(bench, tiny+" --envoy "+filepath.Join(s.dir, "missing")+" --parts request,apply")
	require.Error(t, err, output)
	assert.Regexp(t, `barest static config.* not measured \|\n`, output)
	assert.Regexp(t, `an apply that edits.* (met|missed) \|\n`, output)

	// When the time is up, it says what it has not measured.
	output, err = run(bench, tiny+" --limit 0s")
	require.Error(t, err, output)
	assert.Contains(t, output, "fanout: not run: the --limit of 0s is used up")

	output, err = run(bench, "soak --proxies 50 --services 1 --releases 200 --binary "+binary)
	require.NoError(t, err, output)
	assert.Contains(t, output, "     200  ")
}
