package admin

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"example.com/controlplane/internal/dashboard"
)

// Front is the handler of the API's port. It answers the local routes, serves the dashboard, and delegates the rest.
// A call that waits ends early when its request's context ends.
type Front struct {
	options     Options
	router      http.Handler
	dashboard   http.Handler
	crossOrigin *http.CrossOriginProtection
}

// NewFront returns the handler of the API's port.
func NewFront(options Options) *Front {
	f := &Front{options: options, crossOrigin: http.NewCrossOriginProtection()}

	table := routes()
	router := newRouter(table.paths(), f.fail)
	for _, route := range table.local {
		router.add(route.operation, func(w http.ResponseWriter, r *http.Request) error { return f.answer(w, r, route) })
	}
	for _, route := range table.leader {
		router.add(route.operation, func(w http.ResponseWriter, r *http.Request) error { return f.delegate(w, r, route.operation) })
	}

	f.router = router
	f.dashboard = dashboard.New(router)
	return f
}

func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := f.checkBrowser(r); err != nil {
		f.fail(w, r, err)
		return
	}

	switch {
	case r.URL.Path == "/" && r.Method == http.MethodGet:
		http.Redirect(w, r, dashboard.Root, http.StatusFound)
	case isDashboardPath(r.URL.Path):
		f.dashboard.ServeHTTP(w, r)
	default:
		f.router.ServeHTTP(w, r)
	}
}

func isDashboardPath(path string) bool {
	return strings.HasPrefix(path+"/", dashboard.Root)
}

func (f *Front) answer(w http.ResponseWriter, r *http.Request, route route[*Front]) error {
	call, err := beginCall(w, r, f.options.Keyring, route.role)
	if err != nil {
		return err
	}
	return route.handle(f, call)
}

// delegate passes a call to the leader. Only a call without a token is refused here:
// the leader may have created a token that this replica does not know yet.
func (f *Front) delegate(w http.ResponseWriter, r *http.Request, op operation) error {
	if bearerToken(r) == "" {
		if _, err := authorize(r, f.options.Keyring, op.role); err != nil {
			return err
		}
	}

	// The leader's router must not continue from the state of this router.
	unrouted := context.WithValue(r.Context(), chi.RouteCtxKey, nil)
	return f.options.Process.Delegate(w, r.WithContext(unrouted))
}

func (f *Front) fail(w http.ResponseWriter, r *http.Request, err error) {
	problem := problemOf(err)
	if isServerFault(problem) {
		logFailure(f.options.Log, r, err)
	}
	writeProblem(w, problem)
}
