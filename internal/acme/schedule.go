package acme

import (
	"crypto/x509"
	"time"
)

const (
	// With these, five attempts fall into the first hour. That is as many failed validations as Let's Encrypt allows.
	firstBackOff  = 15 * time.Second
	backOffFactor = 4
	maxBackOff    = time.Hour

	// maxProxyWait is how long an order waits for proxies that have not ACKed its answer.
	maxProxyWait = 30 * time.Second
)

// window is when the CA would like a certificate to be renewed. It is zero if the CA has not said.
type window struct{ start, end time.Time }

// renewalTime is after two thirds of the lifetime or, if the CA's window leaves that moment out, at the window's start.
// It depends on no chance, so each leader comes to the same time.
func renewalTime(leaf *x509.Certificate, obtained time.Time, suggested window) time.Time {
	life := lifetime(leaf)
	at := leaf.NotAfter.Add(-life / 3)
	if !suggested.start.IsZero() && (at.Before(suggested.start) || at.After(suggested.end)) {
		at = suggested.start
	}

	// A CA's mistake must neither leave no time for retries, nor cause a loop of orders.
	if latest := leaf.NotAfter.Add(-life / 10); at.After(latest) {
		at = latest
	}
	if earliest := obtained.Add(min(time.Hour, life/3)); at.Before(earliest) {
		at = earliest
	}
	return at
}

// backOff is the pause after some failures in a row. The leaf is the certificate in service, or nil.
func backOff(failures int, leaf *x509.Certificate, now time.Time) time.Duration {
	limit := maxBackOff
	if leaf != nil && now.Before(leaf.NotAfter) {
		limit = min(limit, lifetime(leaf)/20) // Even a short-lived certificate gets several attempts.
	}

	pause := firstBackOff
	for i := 1; i < failures && pause < limit; i++ {
		pause *= backOffFactor
	}
	return min(pause, limit)
}

// proxyWait bounds the wait for ACKs, so that a stalled proxy cannot use up what is left of a certificate.
func proxyWait(leaf *x509.Certificate, now time.Time) time.Duration {
	if leaf == nil || now.After(leaf.NotAfter) {
		return maxProxyWait
	}
	return min(maxProxyWait, leaf.NotAfter.Sub(now)/4)
}

func lifetime(leaf *x509.Certificate) time.Duration { return leaf.NotAfter.Sub(leaf.NotBefore) }
