package admin

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/store"
)

func TestLocalRoutesAreAnsweredWithoutALeader(t *testing.T) {
	a := startAPI(t)
	a.process.ready.Store(true)
	a.process.delegateErr = api.Unavailable.Errorf("there is no leader")

	for _, route := range routes().local {
		line := route.method + " " + strings.Replace(route.path, "{profile}", "heap", 1)
		assert.Equal(t, http.StatusOK, a.send(line, "").status, line)
	}
	assert.Zero(t, a.process.delegated.Load())

	for _, route := range routes().leader {
		assert.Equal(t, "there is no leader", a.send(callOf(route.operation), "").problem.Detail, route.path)
	}
}

func TestReadinessFollowsTheProcess(t *testing.T) {
	a := startAPI(t)
	assert.Equal(t, api.Unavailable, a.send("GET /readyz", "").problem.Code)

	a.process.ready.Store(true)
	assert.JSONEq(t, `{"status": "ready"}`, a.send("GET /readyz", "").body)
}

func TestAnUnknownPathOrMethodSaysWhatWouldWork(t *testing.T) {
	a := startAPI(t)
	assert.Equal(t, `there is no such path; did you mean "/switch"?`, a.send("POST /swtich", "").problem.Detail)

	reply := a.send("DELETE /config/", "")
	assert.Equal(t, api.MethodNotAllowed, reply.problem.Code)
	assert.Equal(t, "GET, PUT", reply.header.Get("Allow"))
	assert.Zero(t, a.process.delegated.Load())
}

func TestATrailingSlashAndHeadReachTheLeader(t *testing.T) {
	a := startAPI(t)
	for _, line := range []string{"GET /status/", "HEAD /status", "HEAD /events"} {
		reply := a.send(line, "")
		assert.Equal(t, http.StatusOK, reply.status, line)
		assert.Equal(t, "no-store", reply.header.Get("Cache-Control"), line)
	}
}

func TestErrorsBecomeProblemsAndOnlyTheServersFaultsAreLogged(t *testing.T) {
	for name, test := range map[string]struct {
		err    error
		status int
		code   api.Code
		logged bool
	}{
		"a refusal":          {err: api.Frozen.Errorf("the cause"), status: 409, code: api.Frozen},
		"a wrapped refusal":  {err: fmt.Errorf("switch: %w", api.Stale.Errorf("the cause")), status: 412, code: api.Stale},
		"an absent store":    {err: fmt.Errorf("the cause: %w", store.ErrUnavailable), status: 503, code: api.StoreUnavailable},
		"an unknown outcome": {err: api.OutcomeUnknown.Errorf("the cause"), status: 503, code: api.OutcomeUnknown, logged: true},
		"any other error":    {err: errors.New("the cause"), status: 500, code: api.Internal, logged: true},
	} {
		t.Run(name, func(t *testing.T) {
			a := startAPI(t)
			a.process.delegateErr = test.err

			reply := a.send("POST /switch", "")
			assert.Equal(t, test.status, reply.status)
			assert.Equal(t, test.status, reply.problem.Status)
			assert.Equal(t, test.code, reply.problem.Code)
			assert.Contains(t, reply.problem.Detail, "the cause")
			assert.Equal(t, test.logged, strings.Contains(a.log.String(), "a call failed"))
		})
	}
}
