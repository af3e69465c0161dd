package admin

import (
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// router finds the handler of a request, and answers an unknown path or method with a problem.
type router struct {
	*chi.Mux
	fail func(http.ResponseWriter, *http.Request, error)
}

// newRouter returns a router with no routes. It suggests one of knownPaths for a path that it does not know.
func newRouter(knownPaths []string, fail func(http.ResponseWriter, *http.Request, error)) *router {
	rt := &router{Mux: chi.NewRouter(), fail: fail}
	rt.Use(middleware.StripSlashes, middleware.GetHead)
	rt.MethodNotAllowed(rt.refuseMethod)
	rt.NotFound(func(w http.ResponseWriter, r *http.Request) {
		fail(w, r, api.NotFound.Errorf("there is no such path; %s", spec.Suggest(r.URL.Path, knownPaths)))
	})
	return rt
}

func (rt *router) add(op operation, serve func(http.ResponseWriter, *http.Request) error) {
	rt.MethodFunc(op.method, op.path, func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			rt.fail(w, r, err)
		}
	})
}

func (rt *router) refuseMethod(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimSuffix(r.URL.EscapedPath(), "/")
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if rt.Match(chi.NewRouteContext(), method, path) {
			allowed = append(allowed, method)
		}
	}

	w.Header().Set("Allow", strings.Join(allowed, ", "))
	rt.fail(w, r, api.MethodNotAllowed.Errorf("this path takes only %s", strings.Join(allowed, " and ")))
}
