package access_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/store"
)

const adminToken = "chosen-by-the-operator"

var (
	ops  = api.Grant{Name: "ops", Role: api.Admin}
	ci   = api.Grant{Name: "ci", Role: api.Releaser, Services: []string{"shop"}}
	edge = api.Grant{Name: "edge", Role: api.Proxy, Group: "edge"}
)

func openKeyring(t *testing.T, policy access.Policy) (*access.Keyring, *store.Store) {
	db, err := store.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() }) // A test may have closed it.

	keyring := access.New(policy)
	require.NoError(t, keyring.Load(db))
	return keyring, db
}

func create(t *testing.T, keyring *access.Keyring, grant api.Grant) (secret string) {
	token, err := keyring.Create(grant)
	require.NoError(t, err)
	return token.Secret
}

func revoke(t *testing.T, keyring *access.Keyring, name string) api.Token {
	token, err := keyring.Revoke(name)
	require.NoError(t, err)
	return token
}

func assertProblem(t *testing.T, err error, code api.Code, detail string) {
	t.Helper()
	var problem *api.Problem
	require.ErrorAs(t, err, &problem)
	assert.Equal(t, code, problem.Code)
	assert.Contains(t, problem.Detail, detail)
}

func assertCaller(t *testing.T, keyring *access.Keyring, secret string, want api.Grant) {
	t.Helper()
	got, err := keyring.Caller(secret)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func assertRefused(t *testing.T, keyring *access.Keyring, secret string) {
	t.Helper()
	_, err := keyring.Caller(secret)
	assertProblem(t, err, api.Unauthorized, "token")
}

func TestTheAPIIsOpenUntilItsFirstToken(t *testing.T) {
	keyring, _ := openKeyring(t, access.Policy{})
	assertCaller(t, keyring, "", access.Anonymous)
	assertRefused(t, keyring, "cp_unknown")

	create(t, keyring, edge)
	assertCaller(t, keyring, "", access.Anonymous)

	secret := create(t, keyring, ops)
	assertRefused(t, keyring, "")
	assertCaller(t, keyring, secret, ops)
}

func TestTheOperatorsTokenGuardsTheAPIAndIsNotStored(t *testing.T) {
	keyring, _ := openKeyring(t, access.Policy{AdminToken: adminToken})
	assertRefused(t, keyring, "")
	assertCaller(t, keyring, adminToken, api.Grant{Name: "admin-token", Role: api.Admin})
	assert.Empty(t, keyring.Records())
}

func TestAnAdminCannotBeLockedOut(t *testing.T) {
	keyring, _ := openKeyring(t, access.Policy{})
	_, err := keyring.Create(ci)
	assertProblem(t, err, api.Conflict, "lock you out")

	secret := create(t, keyring, ops)
	_, err = keyring.Revoke("ops")
	assertProblem(t, err, api.Conflict, "last admin token")
	assertCaller(t, keyring, secret, ops)

	create(t, keyring, api.Grant{Name: "second", Role: api.Admin})
	revoke(t, keyring, "ops")
	assertRefused(t, keyring, secret)
}

func TestARevokedSecretStaysInvalidWhenItsNameIsReused(t *testing.T) {
	keyring, _ := openKeyring(t, access.Policy{AdminToken: adminToken})
	oldSecret := create(t, keyring, ci)
	_, err := keyring.Create(ci)
	assertProblem(t, err, api.Conflict, "revoke it first")

	revoked := revoke(t, keyring, "ci")
	assert.Equal(t, revoked, revoke(t, keyring, "ci"), "revoking again changes nothing")

	newSecret := create(t, keyring, ci)
	assertRefused(t, keyring, oldSecret)
	assertCaller(t, keyring, newSecret, ci)
	assert.Len(t, keyring.List(), 1)
}

func TestRevokingTheLastProxyTokenDoesNotOpenThePort(t *testing.T) {
	keyring, _ := openKeyring(t, access.Policy{})
	assert.NoError(t, keyring.AdmitProxy("", nil, "edge"))

	secret := create(t, keyring, edge)
	revoke(t, keyring, "edge")
	_, err := keyring.Create(api.Grant{Name: "edge", Role: api.Admin})
	assertProblem(t, err, api.Conflict, "the other port")

	assert.True(t, keyring.HasProxyTokens())
	assert.ErrorContains(t, keyring.AdmitProxy("", nil, "edge"), "needs a proxy token")
	assert.ErrorContains(t, keyring.AdmitProxy(secret, nil, "edge"), "revoked")
}

func TestAProxyJoinsOnlyTheGroupOfItsCredentials(t *testing.T) {
	keyring, _ := openKeyring(t, access.Policy{AdminToken: adminToken, ProxiesNeedCredentials: true})
	assert.ErrorContains(t, keyring.AdmitProxy("", nil, "edge"), "needs a proxy token")

	secret := create(t, keyring, edge)
	assert.NoError(t, keyring.AdmitProxy(secret, nil, "edge"))
	assert.ErrorContains(t, keyring.AdmitProxy(secret, nil, "inner"), "is for the group edge")
	assert.ErrorContains(t, keyring.AdmitProxy(adminToken, nil, "edge"), "not of the role proxy")

	certificate := &x509.Certificate{Subject: pkix.Name{OrganizationalUnit: []string{"edge", "canary"}}}
	assert.NoError(t, keyring.AdmitProxy("", certificate, "canary"))
	assert.ErrorContains(t, keyring.AdmitProxy("", certificate, "inner"), "not the group")
	assert.ErrorContains(t, keyring.AdmitProxy("cp_unknown", certificate, "edge"), "unknown")
}

func TestABadGrantIsRefusedWithItsCause(t *testing.T) {
	keyring, _ := openKeyring(t, access.Policy{AdminToken: adminToken})
	for detail, grant := range map[string]api.Grant{
		`"two words" cannot name`:    {Name: "two words", Role: api.Admin},
		`"Anonymous" cannot name`:    {Name: "Anonymous", Role: api.Admin},
		"role is required":           {Name: "a"},
		"can be limited to services": {Name: "a", Role: api.Admin, Services: []string{"shop"}},
		"must be names of services":  {Name: "a", Role: api.Releaser, Services: []string{""}},
		"needs the group":            {Name: "a", Role: api.Proxy},
		"proxy has a group":          {Name: "a", Role: api.Reader, Group: "edge"},
	} {
		_, err := keyring.Create(grant)
		assertProblem(t, err, api.BadRequest, detail)
	}
	assert.Empty(t, keyring.List())

	_, err := keyring.Revoke("a")
	assertProblem(t, err, api.NotFound, `no token is named "a"`)
}

func TestTokensReachARestartAndAReplicaWithoutTheirSecrets(t *testing.T) {
	keyring, db := openKeyring(t, access.Policy{})
	opsSecret := create(t, keyring, ops)
	ciSecret := create(t, keyring, ci)
	revoke(t, keyring, "ci")

	restarted := access.New(access.Policy{})
	require.NoError(t, restarted.Load(db))
	replica := access.New(access.Policy{})
	replica.Adopt(keyring.Records())

	for _, other := range []*access.Keyring{restarted, replica} {
		assertCaller(t, other, opsSecret, ops)
		assertRefused(t, other, ciSecret)
		assertRefused(t, other, "")

		records, err := json.Marshal(other.Records())
		require.NoError(t, err)
		assert.NotContains(t, string(records), opsSecret)
	}
}

func TestAChangeThatIsNotStoredHasNoEffect(t *testing.T) {
	keyring, db := openKeyring(t, access.Policy{AdminToken: adminToken})
	secret := create(t, keyring, ci)
	require.NoError(t, db.Close())

	_, err := keyring.Create(ops)
	assertProblem(t, err, api.StoreUnavailable, "nothing changed")
	_, err = keyring.Revoke("ci")
	assertProblem(t, err, api.StoreUnavailable, "nothing changed")

	assert.Len(t, keyring.List(), 1)
	assertCaller(t, keyring, secret, ci)
}
