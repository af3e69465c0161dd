package api

import (
	"time"

	"example.com/controlplane/internal/spec"
)

// TimeoutOrDefault returns how long a caller waits, given its parameter timeout.
func TimeoutOrDefault(timeout *spec.Duration) time.Duration {
	if timeout == nil {
		return DefaultTimeout
	}
	return time.Duration(*timeout)
}
