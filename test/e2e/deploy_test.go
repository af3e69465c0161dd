package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheDeployScriptStopsTheOldSideOnlyOnceItIsDrained(t *testing.T) {
	s, _ := running(t, book+"    health: {path: /ready, interval: 100ms}\n", "a")
	script, err := filepath.Abs("../../deploy/blue-green.sh")
	require.NoError(t, err)
	for _, name := range []string{"start", "stop"} {
		require.NoError(t, os.WriteFile(filepath.Join(s.dir, name), []byte("#!/bin/sh\necho "+name+" $1\n"), 0o700))
	}
	deploy := func(flags string) *process {
		return spawn(t, command(s.dir, append(s.environment(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH")), script, strings.Fields("book ./start ./stop "+flags)...))
	}

	s.green.ready.Store(503)
	eventually(t, "green is not ready", func() bool { return s.side("green").Ready == 0 })
	first := deploy("")
	first.awaitOutput(t, "start green")
	s.green.ready.Store(200)
	require.Zero(t, first.wait(t), first.output())
	assert.Regexp(t, `(?s)v2 verified.*blue of book is drained.*stop blue\n$`, first.output())

	s.blue.status.Store(500)
	broken := deploy("")
	assert.Equal(t, 4, broken.wait(t), broken.output())
	assert.NotContains(t, broken.output(), "stop ")
	assert.Equal(t, "green", s.live())

	s.blue.status.Store(0)
	gradual := deploy("rollout --steps 50 --bake 0s")
	require.Zero(t, gradual.wait(t), gradual.output())
	assert.Regexp(t, `(?s)start blue.*green to blue, done.*stop green\n$`, gradual.output())
}

func TestTheDeployScriptKeepsTheOldSideAndSparesItAfterARollback(t *testing.T) {
	s, _ := runningPair(t, "a")
	script, err := filepath.Abs("../../deploy/blue-green.sh")
	require.NoError(t, err)
	// The script's sleep lasts until the test ends it.
	programs := map[string]string{
		"start": "echo start $1",
		"stop":  "echo stop $1",
		"sleep": "echo sleep $1; until rm wake 2>/dev/null; do /bin/sleep 0.05; done",
	}
	for name, text := range programs {
		require.NoError(t, os.WriteFile(filepath.Join(s.dir, name), []byte("#!/bin/sh\n"+text+"\n"), 0o700))
	}
	deploy := func(keep string) *process {
		path := "PATH=" + s.dir + ":" + filepath.Dir(binary) + ":" + os.Getenv("PATH")
		return spawn(t, command(s.dir, append(s.environment(), path, "KEEP="+keep), script, "web,api", "./start", "./stop"))
	}
	deployAndMeanwhile := func(commands ...string) (int, string) {
		p := deploy("600")
		p.awaitOutput(t, "sleep 600")
		for _, line := range commands {
			s.run(0, line)
		}
		s.write("wake", "")
		return p.wait(t), p.output()
	}

	assert.Equal(t, 2, deploy("10m").wait(t))
	code, output := deployAndMeanwhile()
	require.Zero(t, code, output)
	assert.Regexp(t, `(?s)web, api on green.*Keeping blue for 600s.*blue of web,api is drained.*stop blue\n$`, output)
	assert.NotContains(t, output, "not drained")

	// Green is idle and drained again in the end, but someone else has taken over.
	code, output = deployAndMeanwhile("rollback web,api", "switch web,api blue")
	assert.Equal(t, 5, code, output)
	assert.NotContains(t, output, "stop green")

	code, output = deployAndMeanwhile("rollback api")
	assert.Equal(t, 5, code, output)
	assert.Contains(t, output, "has moved again, so blue is not stopped")
	assert.NotContains(t, output, "stop blue")

	assert.Contains(t, s.run(3, "live web,api"), "green is live in web, but blue in api")
	assert.Contains(t, s.run(3, "idle web,api"), "blue is idle in web, but green in api")
	assert.Contains(t, s.run(2, "live web,"), "empty name")
	assert.Contains(t, s.run(2, "live web,WEB"), "twice")
}
