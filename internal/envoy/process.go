package envoy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// killAfter is how long Envoy has to end after SIGTERM.
const killAfter = 5 * time.Second

// Exit is the error for an Envoy that has ended by itself.
type Exit struct {
	Code  int // As a shell gives it: 128 and the number, for a signal.
	state string
}

func (e *Exit) Error() string { return fmt.Sprintf("Envoy ended (%s); its output is above", e.state) }

// process is Envoy's process.
type process struct {
	cmd   *exec.Cmd
	ended context.Context // Ends with the process.
}

func startProcess(path string, args []string) (*process, error) {
	cmd := exec.Command(path, args...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = processAttributes()

	ended, end := context.WithCancel(context.Background())
	started := make(chan error)
	go func() {
		defer end()
		runtime.LockOSThread() // Linux takes the end of the thread that started a process for the end of its parent.
		defer runtime.UnlockOSThread()

		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The result is in cmd.ProcessState.
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start Envoy: %w", err)
	}
	return &process{cmd: cmd, ended: ended}, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) hasEnded() bool { return p.ended.Err() != nil }

// whileRunning returns a context that also ends with the process.
func (p *process) whileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(p.ended, cancel)
	return ctx, cancel
}

// terminate returns once the process has ended.
func (p *process) terminate() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It fails only if the process has ended.
	kill := time.AfterFunc(killAfter, func() { _ = p.cmd.Process.Kill() })
	defer kill.Stop()
	<-p.ended.Done()
}

// exit says how the process has ended.
func (p *process) exit() *Exit {
	state := p.cmd.ProcessState
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return &Exit{Code: 128 + int(status.Signal()), state: state.String()}
	}
	return &Exit{Code: state.ExitCode(), state: state.String()}
}
