package main

import (
	"os/exec"
	"time"

	"github.com/prometheus/procfs"
)

// stat is empty for a process that has gone.
func stat(process *exec.Cmd) procfs.ProcStat {
	proc, err := procfs.NewProc(process.Process.Pid)
	if err != nil {
		return procfs.ProcStat{}
	}
	s, _ := proc.Stat()
	return s
}

func allRunning(processes []*exec.Cmd) bool {
	for _, process := range processes {
		if state := stat(process).State; state == "" || state == "Z" {
			return false
		}
	}
	return true
}

// memory returns the resident set of some processes. One that has gone counts as zero, and the next call to it fails.
func memory(processes ...*exec.Cmd) int {
	total := 0
	for _, process := range processes {
		total += stat(process).ResidentMemory()
	}
	return total
}

// bytesRead returns how much a process has read, or zero if it has gone.
func bytesRead(process *exec.Cmd) uint64 {
	proc, err := procfs.NewProc(process.Process.Pid)
	if err != nil {
		return 0
	}
	io, _ := proc.IO()
	return io.RChar
}

// cpu returns the time that some processes have run. Unlike their stat, that of their threads is exact.
func cpu(processes ...*exec.Cmd) time.Duration {
	var total time.Duration
	for _, process := range processes {
		threads, _ := procfs.AllThreads(process.Process.Pid)
		for _, thread := range threads {
			s, _ := thread.Schedstat()
			total += time.Duration(s.RunningNanoseconds)
		}
	}
	return total
}

// settle waits until some processes together use under a quarter of a core, so that no run pays for an earlier one.
// It gives up after a few seconds, because a server may be that busy at rest.
func settle(processes ...*exec.Cmd) {
	const pause = 30 * time.Millisecond
	deadline := time.Now().Add(5 * time.Second)
	for time.Now().Before(deadline) {
		before := cpu(processes...)
		time.Sleep(pause)
		if cpu(processes...)-before < pause/4 {
			return
		}
	}
}
