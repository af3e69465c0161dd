package dashboard

import (
	"context"
	"net/http"
	"net/http/httptest"

	"example.com/controlplane/internal/api"
)

// inProcessTransport takes the calls of one page to the API's handler, with no network between.
type inProcessTransport struct {
	api   http.Handler
	stale bool // Some reply had the header [api.StaleHeader].
}

func (t *inProcessTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	// If the context names an HTTP server, a follower's reverse proxy panics when the leader's reply breaks off.
	served := request.Clone(context.WithValue(request.Context(), http.ServerContextKey, nil))
	if served.Body == nil {
		served.Body = http.NoBody
	}

	reply := httptest.NewRecorder()
	t.api.ServeHTTP(reply, served)
	if reply.Header().Get(api.StaleHeader) != "" {
		t.stale = true
	}
	return reply.Result(), nil
}
