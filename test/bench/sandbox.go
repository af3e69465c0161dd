package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// patience bounds each wait.
const patience = 2 * time.Minute

// sandbox is a folder and some processes, which end together.
type sandbox struct {
	ctx       context.Context
	dir       string
	processes []*exec.Cmd
}

// newSandbox makes its folder beside the binary, because the folder for temporary files may be in memory.
func newSandbox(ctx context.Context, o options) (*sandbox, error) {
	dir, err := os.MkdirTemp(filepath.Dir(o.binary), "bench")
	if err != nil {
		return nil, err
	}
	return &sandbox{ctx: ctx, dir: dir}, nil
}

// close may be called again.
func (s *sandbox) close() {
	for _, process := range s.processes {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	s.processes = nil
	_ = os.RemoveAll(s.dir)
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

func (s *sandbox) write(name, content string) error {
	return os.WriteFile(s.path(name), []byte(content), 0o600)
}

func (s *sandbox) command(line ...string) *exec.Cmd {
	return exec.CommandContext(s.ctx, line[0], line[1:]...)
}

// start starts a process, whose errors go to the sandbox's log.
func (s *sandbox) start(process *exec.Cmd) error {
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	process.Stderr = log
	if err := process.Start(); err != nil {
		return err
	}
	s.processes = append(s.processes, process)
	return nil
}

// awaitStart repeats a check until it passes. It gives up once a process has ended.
func (s *sandbox) awaitStart(what string, check func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) || !allRunning(s.processes) {
			return fmt.Errorf("%s did not start: %w\n%s", what, err, s.endOfLog())
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (s *sandbox) endOfLog() []byte {
	log, _ := os.ReadFile(s.path("log")) // It only adds to another error.
	return log[max(0, len(log)-2000):]
}

// freePorts sets each address to another free one on loopback.
func freePorts(addresses ...*string) error {
	for _, address := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		*address = listener.Addr().String()
	}
	return nil
}
