package admin

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/client"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

func TestTheClientSwitchesAndRollsBack(t *testing.T) {
	a := startAPI(t)
	a.applyShop()
	c := a.client("")

	p := api.Switch{Backend: "green", Options: api.Options{Reason: "a&b=c", IdempotencyKey: "deploy-1"}}
	first, err := c.Switch(t.Context(), p)
	require.NoError(t, err)
	assert.Equal(t, "v2", first.Version)
	assert.Equal(t, "a&b=c", first.Reason)

	repeated, err := c.Switch(t.Context(), p)
	require.NoError(t, err)
	assert.Equal(t, first.ID, repeated.ID)

	_, err = c.Rollback(t.Context(), api.Rollback{})
	require.NoError(t, err)
	service, err := c.Service(t.Context(), "")
	require.NoError(t, err)
	assert.Equal(t, "blue", service.Live)
}

func TestTheClientSendsNestedParameters(t *testing.T) {
	a := startAPI(t)
	a.applyShop()

	// Only a guard that has arrived can be refused for its value.
	p := api.StartRollout{Backend: "green", Guard: &spec.Guard{MaxErrorRate: 2}}
	_, err := a.client("").StartRollout(t.Context(), p)
	assert.ErrorContains(t, err, `guard.max_error_rate: "2" is not a share`)
}

func TestBadParametersMakeNoRelease(t *testing.T) {
	a := startAPI(t)
	a.applyShop()

	assert.Equal(t, api.BadRequest, a.send("POST /switch?backend=green", `{"dryrun": true}`).problem.Code)
	assert.Equal(t, api.TooLarge, a.send("POST /switch?backend=green", strings.Repeat(" ", maxParamsSize+1)).problem.Code)
	assert.Equal(t, api.TooLarge, a.send("PUT /config", shopConfig+strings.Repeat("\n", spec.MaxFileSize)).problem.Code)

	latest, err := a.client("").Release(t.Context(), client.Latest, api.GetRelease{})
	require.NoError(t, err)
	assert.Equal(t, "v1", latest.Version)
	assert.Equal(t, release.Apply, latest.Kind)
}

func TestAPathVariableKeepsItsSpecialCharacters(t *testing.T) {
	a := startAPI(t)
	for _, name := range []string{"a/b", "50%", "a b?c", "%2F"} {
		_, err := a.client("").RevokeToken(t.Context(), name)
		assert.ErrorContains(t, err, `no token is named "`+name+`"`)
	}
}

func TestProxiesAreReadmittedWhenTheirTokensChange(t *testing.T) {
	a := startAPI(t)
	c := a.client("")

	token, err := c.CreateToken(t.Context(), api.Grant{Name: "edge", Role: api.Proxy, Group: "edge"})
	require.NoError(t, err)
	assert.EqualValues(t, 1, a.process.readmitted.Load())

	_, err = c.RevokeToken(t.Context(), "edge")
	require.NoError(t, err)
	assert.EqualValues(t, 2, a.process.readmitted.Load())
	assert.NotContains(t, a.log.String(), token.Secret)
}

func TestTheEventStreamEndsWhenItsTokenIsRevoked(t *testing.T) {
	a := startAPI(t)
	a.applyShop()
	admin := a.client(a.createToken(api.Admin))

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.url+"/events", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+a.createToken(api.Reader))
	stream, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer stream.Body.Close()

	_, err = admin.Freeze(ctx, api.Reason{Reason: "before"})
	require.NoError(t, err)
	lines := bufio.NewScanner(stream.Body)
	for !strings.Contains(lines.Text(), `"before"`) {
		require.True(t, lines.Scan(), "the stream ended early")
	}

	_, err = admin.RevokeToken(ctx, string(api.Reader))
	require.NoError(t, err)
	_, err = admin.Unfreeze(ctx)
	require.NoError(t, err)
	for lines.Scan() {
		assert.NotEqual(t, "event: freeze", lines.Text())
	}
	assert.NoError(t, lines.Err())
}
