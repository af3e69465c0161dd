package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"

	"example.com/controlplane/internal/api"
)

// ErrUnknown means that a release may have been published, and its outcome could not be learned.
var ErrUnknown = errors.New("the outcome is unknown")

// ConnectionError is a call that got no answer from the server itself.
type ConnectionError struct {
	Err error
	// Unsent is true if the server cannot have seen the request.
	Unsent bool
}

func (e *ConnectionError) Error() string { return e.Err.Error() }
func (e *ConnectionError) Unwrap() error { return e.Err }

// newConnectionError adds advice to an error of the transport.
func newConnectionError(server string, err error, unsent bool) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &ConnectionError{Err: fmt.Errorf("cannot trust %s: %w; %s", server, err, trustRemedy(err)), Unsent: true}
	}
	err = fmt.Errorf(`no answer from %s: %w; check that "controlplane serve" runs there, or set --server`, server, err)
	return &ConnectionError{Err: err, Unsent: unsent}
}

// trustRemedy says what to do about a server's certificate that failed verification.
func trustRemedy(err error) string {
	if _, isForOtherName := errors.AsType[x509.HostnameError](err); isForOtherName {
		return "use a name in --server that the certificate is valid for"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "renew the server's --http-cert, or correct this machine's clock"
	}
	return "name its CA with --ca"
}

// isTemporary reports whether the next try may succeed.
func isTemporary(err error) bool {
	if _, ok := errors.AsType[*ConnectionError](err); ok {
		return true
	}
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Status == http.StatusServiceUnavailable
}

func isUnsent(err error) bool {
	failure, ok := errors.AsType[*ConnectionError](err)
	return ok && failure.Unsent
}

// mayHaveActed reports whether a request that failed may still have changed something.
func mayHaveActed(err error) bool {
	if failure, ok := errors.AsType[*ConnectionError](err); ok {
		return !failure.Unsent
	}
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Code == api.OutcomeUnknown
}

// neverStarted reports whether an error shows that a release or a rollout, which no reply has named yet, was not made.
// On a retry, a temporary error shows nothing: an earlier try may have reached the server.
func neverStarted(err error, isRetry bool) bool {
	if isRetry && isTemporary(err) {
		return false
	}
	return !mayHaveActed(err)
}
