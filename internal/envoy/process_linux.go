package envoy

import "syscall"

// processAttributes give Envoy its own process group, so that Ctrl-C does not end it before it is drained.
// If this process is killed, Envoy ends too, and leaves its ports to the next run.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
