package api

import (
	"slices"
	"strings"
)

// validationErrors are the ACME error types with which a CA says that it could not fetch the answer to its challenge.
var validationErrors = []string{"connection", "dns", "incorrectResponse", "tls", "unauthorized"}

// OrderRemedy says what to do about a certificate whose last order failed. It has no full stop at its end.
func (c Certificate) OrderRemedy() string {
	const retry = `Then run "controlplane acme retry"`
	hasType := func(errorType string) bool { return strings.Contains(c.Problem, "("+errorType+")") } // The package acme writes it so.
	switch {
	case slices.ContainsFunc(validationErrors, hasType):
		return "Check that the name points at the proxies, and that port 80 reaches their plain listener. " + retry
	case hasType("rateLimited"):
		return "The CA's rate limit is reached, so a retry now would fail too. The server orders again later"
	}
	return "Fix that cause; if the CA did not answer, check acme.directory and the server's network. " + retry
}
