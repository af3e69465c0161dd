// Package admin is the HTTP API.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/dashboard"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

// Process is the server that takes the calls, whether or not it leads.
type Process interface {
	// Delegate has the leader's [Server.Handler] answer a call, or says why it could not.
	Delegate(http.ResponseWriter, *http.Request) error
	Ready() bool
	Replicas() api.Replicas
	Metrics() prometheus.Gatherer
	// Readmit hangs up on the proxies whose credentials are no longer good.
	Readmit()
}

// Server is what the API stands on.
type Server struct {
	Process Process
	// Controller is nil in the handler of the API's port, which answers only for its own process and delegates the rest.
	Controller *control.Controller
	Keyring    *access.Keyring
	Log        *slog.Logger
	Version    string
	// Certificates returns those of the server's own ports.
	Certificates func() []api.Certificate
	// AllowedHosts are the further names that the API answers to while it needs no token.
	AllowedHosts []string
}

// Handler returns the API and, for the port, the dashboard. A call that waits ends early when its request's context does.
func (s Server) Handler() http.Handler {
	calls := s.router()
	if s.Controller != nil {
		return calls
	}
	pages := dashboard.New(calls)
	return s.refuseBrowsers(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/" && r.Method == http.MethodGet:
			http.Redirect(w, r, dashboard.Root, http.StatusFound)
		case isPage(r) && r.URL.Path != "/":
			pages.ServeHTTP(w, r)
		default:
			calls.ServeHTTP(w, r)
		}
	}))
}

func isPage(r *http.Request) bool {
	return r.URL.Path == "/" || strings.HasPrefix(r.URL.Path+"/", dashboard.Root)
}

func (s *Server) router() http.Handler {
	router, routes := chi.NewRouter(), s.routes()
	router.Use(middleware.StripSlashes, middleware.GetHead)
	var paths []string
	for _, r := range routes {
		router.Method(r.method, r.path, s.serve(r))
		paths = append(paths, r.path)
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	router.NotFound(func(w http.ResponseWriter, r *http.Request) {
		s.fail(w, r, api.NotFound.Errorf("there is no such path; %s", spec.Suggest(r.URL.Path, paths)))
	})
	router.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
		allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, func(method string) bool {
			return !router.Match(chi.NewRouteContext(), method, strings.TrimSuffix(r.URL.EscapedPath(), "/"))
		})
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		s.fail(w, r, api.MethodNotAllowed.Errorf("this path takes only %s", strings.Join(allowed, " and ")))
	})
	return router
}

func (s *Server) serve(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var err error
		if s.Controller == nil && !route.local {
			err = s.delegate(w, r, route)
		} else {
			err = s.answer(w, r, route)
		}
		if err != nil {
			s.fail(w, r, err)
		}
	}
}

// delegate leaves the check of a token to the leader, which may have made it just now.
func (s *Server) delegate(w http.ResponseWriter, r *http.Request, route route) error {
	if _, err := s.authorize(r, route.role); err != nil && secretOf(r) == "" {
		return err
	}
	return s.Process.Delegate(w, r.WithContext(context.WithValue(r.Context(), chi.RouteCtxKey, nil)))
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, route route) error {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	caller, err := s.authorize(r, route.role)
	if err != nil {
		return err
	}
	if !route.local {
		// Even a refusal, or "nothing to do", could be wrong once another replica has taken over.
		if doubt := s.Controller.LeaseErr(); doubt != nil && route.method != http.MethodGet {
			return api.StoreUnavailable.Errorf("%v; nothing changed, and the proxies are still served. Check etcd, and try again", doubt)
		} else if doubt != nil {
			w.Header().Set(api.StaleHeader, "true")
		}
	}
	return route.serve(call{r, w, caller})
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	problem, ok := errors.AsType[*api.Problem](err)
	if !ok && errors.Is(err, store.ErrUnavailable) {
		problem = api.StoreUnavailable.Errorf("%v; check etcd, and try again", err)
	} else if !ok {
		problem = api.Internal.Errorf("%v; the server's log may have more", err)
	}
	if problem.Code == api.Internal || problem.Code == api.OutcomeUnknown || problem.Code == api.StoreUnavailable && s.Controller != nil && s.Controller.LeaseErr() == nil {
		s.Log.Error("a call failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	if problem.Code == api.Unauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	reply(w, problem.Status, "application/problem+json", problem)
}

func reply(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client has gone, and there is nobody to tell.
}
