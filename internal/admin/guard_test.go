package admin

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
)

func TestEveryRouteRequiresItsRole(t *testing.T) {
	a := startAPI(t)
	tokens := map[api.Role]string{}
	for _, role := range []api.Role{api.Admin, api.Releaser, api.Registrar, api.Reader, api.Proxy} {
		tokens[role] = a.createToken(role)
	}
	allowedRoles := map[api.Role][]api.Role{
		anyone:        {api.Admin, api.Releaser, api.Registrar, api.Reader, api.Proxy},
		api.Reader:    {api.Admin, api.Releaser, api.Registrar, api.Reader},
		api.Registrar: {api.Admin, api.Releaser, api.Registrar},
		api.Releaser:  {api.Admin, api.Releaser},
		api.Admin:     {api.Admin},
	}

	for _, op := range routes().operations() {
		// The unknown parameter stops an allowed call before it changes anything, or waits.
		line := callOf(op) + "?unknown=1"
		for role, token := range tokens {
			reply := a.sendAs(token, line)
			switch {
			case !slices.Contains(allowedRoles[op.role], role):
				assert.Equal(t, api.Forbidden, reply.problem.Code, "%s as %s", line, role)
			case op.params != nil:
				assert.Contains(t, reply.problem.Detail, `"unknown" is not a parameter`, "%s as %s", line, role)
			default:
				assert.Contains(t, []int{http.StatusOK, http.StatusNotFound}, reply.status, "%s as %s", line, role)
			}
		}

		for _, token := range []string{"", "cp_unknown"} {
			reply := a.sendAs(token, line)
			if op.role == anyone {
				assert.NotEqual(t, http.StatusUnauthorized, reply.status, line)
				continue
			}
			assert.Equal(t, api.Unauthorized, reply.problem.Code, line)
			assert.Equal(t, "Bearer", reply.header.Get("WWW-Authenticate"), line)
		}
	}
}

func TestOnlyHealthChecksAndSchemasNeedNoToken(t *testing.T) {
	var open []string
	for _, op := range routes().operations() {
		if op.role == anyone {
			open = append(open, callOf(op))
		}
	}
	assert.ElementsMatch(t, []string{"GET /healthz", "GET /readyz", "GET /openapi.json", "GET /config/schema.json"}, open)
}

func TestEveryRouteRefusesAPageOfAnotherOrigin(t *testing.T) {
	a := startAPI(t)
	lines := []string{"POST /ui/confirm/switch", "GET /ui/events"}
	for _, op := range routes().operations() {
		lines = append(lines, callOf(op))
	}

	for _, line := range lines {
		for _, headers := range [][]string{
			{"Origin", "https://other.example"},
			{"Sec-Fetch-Site", "cross-site"},
			{"Sec-Fetch-Site", "same-site"},
		} {
			assert.Equal(t, api.CrossSite, a.send(line, "", headers...).problem.Code, "%s with %s", line, headers)
		}
	}
	assert.Zero(t, a.process.delegated.Load())

	assert.Equal(t, http.StatusOK, a.send("POST /freeze", "", "Origin", a.url).status)
}

func TestAnotherSiteMayLinkOnlyToTheDashboard(t *testing.T) {
	a := startAPI(t)
	link := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}

	assert.Equal(t, "/ui/", a.send("GET /", "", link...).header.Get("Location"))
	assert.Equal(t, http.StatusOK, a.send("GET /ui/releases", "", link...).status)
	assert.Equal(t, api.CrossSite, a.send("GET /status", "", link...).problem.Code)
	assert.Equal(t, api.CrossSite, a.send("POST /ui/confirm/switch", "", link...).problem.Code)
}

func TestAServerWithoutTokensAnswersOnlyToTrustedHosts(t *testing.T) {
	a := startAPI(t, func(o *Options) { o.AllowedHosts = []string{"cp.example"} })
	for host, want := range map[string]int{
		"127.0.0.1:19000":        http.StatusOK,
		"[::1]:19000":            http.StatusOK,
		"localhost":              http.StatusOK,
		"CP.example:19000":       http.StatusOK,
		"other.example":          http.StatusForbidden,
		"cp.example.other.test":  http.StatusForbidden,
		"127.0.0.1.other.test:1": http.StatusForbidden,
	} {
		assert.Equal(t, want, a.send("GET /healthz", "", "Host", host).status, host)
	}

	a.createToken(api.Admin)
	assert.Equal(t, http.StatusOK, a.send("GET /healthz", "", "Host", "other.example").status)
}

func TestTheLeaderJudgesATokenThatTheFrontDoesNotKnowYet(t *testing.T) {
	outdated := access.New(access.Policy{AdminToken: "some-other-admin-token"})
	a := startAPI(t, func(o *Options) { o.Keyring = outdated })

	caller, err := a.client(a.createToken(api.Admin)).Caller(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "admin", caller.Name)

	assert.Equal(t, api.Unauthorized, a.send("GET /caller", "").problem.Code)
	assert.EqualValues(t, 1, a.process.delegated.Load(), "a call without a token is not delegated")
}

func TestTheLeaderRefusesWhatAnOutdatedFrontLetsPass(t *testing.T) {
	a := startAPI(t, func(o *Options) { o.Keyring = access.New(access.Policy{}) })
	a.createToken(api.Admin)

	assert.Equal(t, api.Unauthorized, a.send("POST /freeze", "").problem.Code)
	assert.EqualValues(t, 1, a.process.delegated.Load())
}
