package acme

import (
	"crypto/x509"
	"time"

	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/spec"
)

// host is a stored record, and what this process has learnt since.
type host struct {
	history.ACMEHost
	leaf        *x509.Certificate // That of Issued, or nil.
	window      window
	askWindowAt time.Time
	waitingFor  string // Set while a certificate is due.
	busy        bool
}

// setRecord replaces the record. What was known of an earlier certificate is dropped.
func (h *host) setRecord(record history.ACMEHost) {
	if record.Issued != h.Issued {
		h.leaf, _ = leafOf(record.Issued.PEM) // It was checked before it was stored. Without a leaf, a new one is ordered.
		h.window = window{}
		h.askWindowAt = time.Time{}
	}
	h.ACMEHost = record
	h.waitingFor = ""
}

// isFrom reports whether the host has a certificate from a CA.
func (h *host) isFrom(directory string) bool { return h.leaf != nil && h.Issued.Directory == directory }

// failureUnder returns the last failure, unless the settings have changed since.
func (h *host) failureUnder(settings spec.ACME) *history.ACMEFailure {
	if h.Failure == nil || h.Failure.Settings != settings {
		return nil
	}
	return h.Failure
}

// nextAttempt returns when the host's next certificate is to be ordered. The zero time means now.
func (h *host) nextAttempt(settings spec.ACME) time.Time {
	if failure := h.failureUnder(settings); failure != nil {
		return failure.RetryAt
	}
	hasOpenOrder := h.Order != nil && h.Order.Directory == settings.Directory
	if hasOpenOrder || !h.isFrom(settings.Directory) {
		return time.Time{}
	}
	return renewalTime(h.leaf, h.Issued.At, h.window)
}

// needsAnswer reports whether the CA may still come for the answer to the host's challenge.
func (h *host) needsAnswer(inConfig bool) bool {
	return h.busy || (inConfig && h.Order != nil && h.waitingFor != "")
}
