package admin

import (
	"errors"
	"log/slog"
	"net/http"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/store"
)

// problemOf turns any error into the problem that the caller gets.
func problemOf(err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	if _, ok := errors.AsType[*history.CommitError](err); ok {
		return commitProblem(err)
	}
	if errors.Is(err, store.ErrUnavailable) {
		return api.StoreUnavailable.Errorf("%v; check etcd, and try again", err)
	}
	return api.Internal.Errorf("%v; the server's log may have more", err)
}

// commitProblem says whether a change that the store did not confirm can still take effect.
func commitProblem(err error) *api.Problem {
	switch {
	case errors.Is(err, store.ErrUnknown):
		return api.OutcomeUnknown.Errorf("%v. The change may yet take effect; repeat the call with the same Idempotency-Key, or see the history", err)
	case errors.Is(err, store.ErrUnavailable):
		return api.StoreUnavailable.Errorf("%v; nothing was published. Check etcd, and try again", err)
	}
	return api.StoreUnavailable.Errorf("the store failed: %v; nothing was published. Check the server's disk, and try again", err)
}

// isServerFault reports whether a problem always belongs in the server's log.
func isServerFault(problem *api.Problem) bool {
	return problem.Code == api.Internal || problem.Code == api.OutcomeUnknown
}

func logFailure(log *slog.Logger, r *http.Request, err error) {
	log.Error("a call failed", "method", r.Method, "path", r.URL.Path, "error", err)
}

func writeProblem(w http.ResponseWriter, problem *api.Problem) {
	if problem.Code == api.Unauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, problem.Status, "application/problem+json", problem)
}
