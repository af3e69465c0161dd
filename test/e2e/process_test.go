// Package e2e runs the real binary against real Envoys, as a user would.
package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience bounds each wait for a condition. No test passes by being fast.
const patience = 60 * time.Second

var binary, envoyBinary string

func TestMain(m *testing.M) {
	if err := setUp(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func setUp(m *testing.M) (err error) {
	if envoyBinary, err = exec.LookPath(cmp.Or(os.Getenv("ENVOY_BIN"), "envoy")); err != nil {
		return fmt.Errorf(`these tests need a real Envoy (%w); "make test" gets one`, err)
	}
	dir, err := os.MkdirTemp("", "controlplane-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "controlplane")
	race := fmt.Sprint("-race=", withRaceDetector)
	if output, err := exec.Command("go", "build", race, "-o", binary, "../../cmd/controlplane").CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w\n%s", err, output)
	}
	if code := m.Run(); code != 0 {
		return fmt.Errorf("exit code %d", code)
	}
	return nil
}

// Ports come from below the range of outgoing connections, so one stays free while its server restarts.
// Each run of the tests has a block of its own, which it claims by listening on the block's first port.
const portsPerBlock = 3000

var (
	portsTaken atomic.Int32
	portBlock  = sync.OnceValue(func() net.Listener {
		for _, first := range []int{20000, 23000, 26000, 29000, 11000, 14000} {
			if claim, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first)); err == nil {
				return claim
			}
		}
		panic("each block of ports is taken by another run of the tests")
	})
)

func freeAddress() string {
	syscall.ForkLock.RLock() // Or a child that is being started would hold on to the port.
	defer syscall.ForkLock.RUnlock()
	for {
		address := fmt.Sprintf("127.0.0.1:%d", portBlock().Addr().(*net.TCPAddr).Port+int(portsTaken.Add(1))%portsPerBlock)
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// never watches a condition for a time. Unlike testify's, it leaves no check running when it returns.
func never(t testing.TB, condition func() bool, during, pause time.Duration, why ...any) {
	t.Helper()
	for end := time.Now().Add(during); time.Now().Before(end) && assert.False(t, condition(), why...); {
		time.Sleep(pause)
	}
}

// process is a program that a test started, and that ends with the test.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}

	mu  sync.Mutex
	log bytes.Buffer
}

func command(dir string, env []string, path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env = dir, append([]string{"GORACE=atexit_sleep_ms=0", "PATH=" + os.Getenv("PATH")}, env...)
	return cmd
}

func spawn(t testing.TB, cmd *exec.Cmd) *process {
	p := &process{cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = p, p
	require.NoError(t, cmd.Start())
	go func() { _ = cmd.Wait(); close(p.done) }()
	t.Cleanup(func() {
		p.kill()
		assert.Empty(t, races(p.output()))
		if output := p.output(); t.Failed() {
			t.Logf("%.100s:\n%s", strings.Join(cmd.Args, " "), output[max(0, len(output)-5000):])
		}
	})
	return p
}

// races returns the race detector's reports.
func races(output string) []string { return strings.Split(output, "WARNING: DATA RACE")[1:] }

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(data)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (p *process) awaitOutput(t testing.TB, text string) {
	t.Helper()
	eventually(t, "the output has "+text, func() bool {
		select {
		case <-p.done:
			require.Contains(t, p.output(), text, "the process has ended")
		default:
		}
		return strings.Contains(p.output(), text)
	})
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

func (p *process) kill() { p.signal(syscall.SIGKILL); <-p.done }

// stop sends SIGTERM, and returns the exit code.
func (p *process) stop(t testing.TB) int { p.signal(syscall.SIGTERM); return p.wait(t) }

func (p *process) wait(t testing.TB) int {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		require.Fail(t, "the process did not end")
	}
	return p.cmd.ProcessState.ExitCode()
}
