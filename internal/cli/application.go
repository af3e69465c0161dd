package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

// application is the command that "register" runs. With no command, the application never ends, and there is nothing to stop.
type application struct {
	cmd   *exec.Cmd
	ended chan struct{}
	// waitContext limits the wait for the proxies. A second signal cancels it.
	waitContext context.Context
	cancelWait  context.CancelFunc
	heldSignal  atomic.Int32 // The first SIGTERM or SIGINT, which the command gets only after the deregistration.
}

// ExitStatus is an error that stands for an exit code, and has nothing to say.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func startApplication(args []string) (*application, error) {
	app := &application{ended: make(chan struct{})}
	app.waitContext, app.cancelWait = context.WithCancel(context.Background())

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)

	if len(args) > 0 {
		if err := app.startCommand(args); err != nil {
			app.cancelWait()
			return nil, err
		}
	}
	go app.handleSignals(signals)
	return app, nil
}

func (a *application) startCommand(args []string) error {
	isToken := func(variable string) bool { return strings.HasPrefix(variable, "CONTROLPLANE_TOKEN=") }

	a.cmd = exec.Command(args[0], args[1:]...)
	a.cmd.Stdout = os.Stdout
	a.cmd.Stderr = os.Stderr
	a.cmd.Env = slices.DeleteFunc(os.Environ(), isToken)
	// In its own process group, the command does not get a terminal's Ctrl-C before the deregistration.
	a.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := a.cmd.Start(); err != nil {
		return err
	}

	go func() {
		_ = a.cmd.Wait() // stop reads the exit status.
		close(a.ended)
	}()
	return nil
}

// handleSignals holds back the first request to stop, and lets the second cancel the wait. It passes on all other signals.
func (a *application) handleSignals(signals <-chan os.Signal) {
	for s := range signals {
		asksToStop := s == syscall.SIGTERM || s == syscall.SIGINT
		switch {
		case asksToStop && a.hold(s.(syscall.Signal)):
			continue
		case asksToStop && a.waitContext.Err() == nil:
			a.cancelWait()
		default:
			a.signal(s)
		}
	}
}

// hold keeps a signal for stop. It returns false if a signal is already held.
func (a *application) hold(s syscall.Signal) bool {
	return a.heldSignal.CompareAndSwap(0, int32(s))
}

func (a *application) signal(s os.Signal) {
	if a.cmd != nil {
		_ = a.cmd.Process.Signal(s) // It may have ended.
	}
}

func (a *application) hasEnded() bool {
	select {
	case <-a.ended:
		return true
	default:
		return false
	}
}

// stop passes on the signal that was kept back, and returns the command's exit code as a shell would.
func (a *application) stop() error {
	a.cancelWait() // From now on, signals are passed on at once.
	a.hold(syscall.SIGTERM)
	a.signal(syscall.Signal(a.heldSignal.Load()))
	<-a.ended

	status := a.cmd.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case status.Signaled():
		return ExitStatus(128 + int(status.Signal()))
	case status.ExitStatus() != 0:
		return ExitStatus(status.ExitStatus())
	}
	return nil
}
