// Package admin is the HTTP API.
//
// Each replica runs a [Front] on its API port. The front answers the routes that are about its own process, and
// delegates the others to the [Leader], which exists only on the replica that leads. routes.go lists the routes of both.
package admin

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
)

// Process is the replica that takes the calls, whether or not it leads.
type Process interface {
	// Delegate passes a call to the [Leader], in this process or in another. An error means that no reply was written.
	Delegate(http.ResponseWriter, *http.Request) error
	Ready() bool
	Replicas() api.Replicas
	Metrics() prometheus.Gatherer
	// Readmit disconnects the proxies whose credentials are no longer valid.
	Readmit()
}

// Options is what the [Front] and the [Leader] of one process share.
type Options struct {
	Process Process
	Keyring *access.Keyring
	Log     *slog.Logger
	Version string
	// Certificates returns the certificates of the server's own ports.
	Certificates func() []api.Certificate
	// AllowedHosts are further host names that the API answers to while it needs no token.
	AllowedHosts []string
}
