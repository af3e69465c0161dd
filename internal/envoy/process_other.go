//go:build !linux

package envoy

import "syscall"

// processAttributes give Envoy its own process group, so that Ctrl-C does not end it before it is drained.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
