package admin

import (
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
)

// call is one authorized request.
type call struct {
	*http.Request
	writer http.ResponseWriter
	caller api.Grant
}

// beginCall sets the headers of every reply, and checks that the caller has the role.
func beginCall(w http.ResponseWriter, r *http.Request, keyring *access.Keyring, role api.Role) (call, error) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")

	caller, err := authorize(r, keyring, role)
	if err != nil {
		return call{}, err
	}
	return call{Request: r, writer: w, caller: caller}, nil
}

// pathValue returns a variable of the path, unescaped.
func (c call) pathValue(name string) string {
	value := chi.URLParam(c.Request, name)

	// chi matches on the escaped path only if the request has a RawPath.
	if c.URL.RawPath == "" {
		return value
	}
	unescaped, err := url.PathUnescape(value)
	if err != nil {
		return value
	}
	return unescaped
}

func writeJSON(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // An error means that the client has gone.
}
