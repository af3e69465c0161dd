package acme

import (
	"time"

	"example.com/controlplane/internal/spec"
)

// Status is how one host's orders stand.
type Status struct {
	Problem     string    // Why the last attempt failed, or "".
	WaitingFor  string    // What a certificate that is due waits for, or "".
	IsBlocked   bool      // A certificate is due, and cannot be ordered.
	NextAttempt time.Time // Zero if a certificate is due now.
}

// Status describes a host of a config with these settings.
func (i *Issuer) Status(settings spec.ACME, name string) Status {
	i.mu.Lock()
	defer i.mu.Unlock()
	state := i.hosts[name]
	if state == nil {
		return Status{}
	}

	status := Status{WaitingFor: state.waitingFor, IsBlocked: state.waitingFor == noProxy}
	if failure := state.failureUnder(settings); failure != nil {
		status.Problem = failure.Problem
	}
	if next := state.nextAttempt(settings); next.After(time.Now()) {
		status.NextAttempt = next
	}
	return status
}

// Issued returns the newest certificate of a host, from any CA.
func (i *Issuer) Issued(name string) (spec.PEM, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if state := i.hosts[name]; state != nil && state.leaf != nil {
		return state.Issued.PEM, true
	}
	return spec.PEM{}, false
}

// Retry ends the back-off of each host whose last attempt failed, and returns those hosts in order.
func (i *Issuer) Retry() []string {
	names := i.options.Head().Config.ACMEHosts()

	i.mu.Lock()
	defer i.mu.Unlock()
	retried := []string{}
	for _, name := range names {
		if state := i.hosts[name]; state != nil && state.Failure != nil {
			state.Failure = new(*state.Failure)
			state.Failure.RetryAt = time.Time{}
			retried = append(retried, name)
		}
	}
	return retried
}
