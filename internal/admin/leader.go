package admin

import (
	"errors"
	"net/http"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/control"
)

// Leader answers the calls that the fronts delegate. It lives as long as its controller.
type Leader struct {
	options    Options
	controller *control.Controller
	router     http.Handler
}

// NewLeader returns the handler of the routes that need the controller.
func NewLeader(options Options, controller *control.Controller) *Leader {
	l := &Leader{options: options, controller: controller}

	table := routes()
	router := newRouter(table.paths(), l.fail)
	for _, route := range table.leader {
		router.add(route.operation, func(w http.ResponseWriter, r *http.Request) error { return l.answer(w, r, route) })
	}

	l.router = router
	return l
}

func (l *Leader) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.router.ServeHTTP(w, r)
}

func (l *Leader) answer(w http.ResponseWriter, r *http.Request, route route[*Leader]) error {
	call, err := beginCall(w, r, l.options.Keyring, route.role)
	if err != nil {
		return err
	}

	// Without the lease, another replica may have taken over. Then even a refusal, or "nothing to do", could be wrong.
	if err := l.controller.History.LeaseErr(); err != nil {
		if route.method != http.MethodGet {
			return api.StoreUnavailable.Errorf("%v; nothing changed, and the proxies are still served. Check etcd, and try again", err)
		}
		w.Header().Set(api.StaleHeader, "true")
	}

	err = route.handle(l, call)
	if problem, ok := errors.AsType[*api.Problem](err); ok && !call.caller.Has(api.Admin) {
		return hideInProblem(*problem)
	}
	return err
}

func (l *Leader) fail(w http.ResponseWriter, r *http.Request, err error) {
	problem := problemOf(err)

	// While the lease is in doubt every write is refused, and logging each refusal would add nothing.
	storeFailed := problem.Code == api.StoreUnavailable && l.controller.History.LeaseErr() == nil
	if storeFailed || isServerFault(problem) {
		logFailure(l.options.Log, r, err)
	}
	writeProblem(w, problem)
}
