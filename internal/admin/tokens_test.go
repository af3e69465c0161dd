package admin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
)

func TestATokenForAnUnknownServiceIsCreatedWithAWarning(t *testing.T) {
	a := startAPI(t)
	admin := a.client(a.createToken(api.Admin))
	warningsOf := func(name string, services ...string) []string {
		token, err := admin.CreateToken(t.Context(), api.Grant{Name: name, Role: api.Releaser, Services: services})
		require.NoError(t, err)
		require.NotEmpty(t, token.Secret)
		return token.Warnings
	}

	assert.Empty(t, warningsOf("all"))
	assert.Equal(t, []string{"the server has no config yet, so the names of the services were not checked"}, warningsOf("early", "shop"))

	_, err := admin.Apply(t.Context(), api.Apply{File: api.File{Data: []byte(shopConfig)}})
	require.NoError(t, err)
	assert.Empty(t, warningsOf("known", "SHOP"))
	assert.Equal(t, []string{`the config has no service "shpo"; it has: shop`}, warningsOf("typo", "shop", "shpo"))

	for _, stored := range a.keyring.List() {
		assert.Empty(t, stored.Warnings)
	}
}
