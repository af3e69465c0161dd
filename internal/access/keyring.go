// Package access decides who may call the API, and which proxies may connect.
package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

const (
	storeKey  = "tokens"
	maxTokens = 10_000
	// MinAdminToken is the shortest token that an operator may choose.
	MinAdminToken = 16
)

// The actors that have no stored token. No token can take their names.
var (
	Anonymous = api.Grant{Name: "anonymous", Role: api.Admin}
	Server    = api.Grant{Name: "controlplane", Role: api.Admin}
	operator  = api.Grant{Name: "admin-token", Role: api.Admin}
)

// Policy is what the server was started with.
type Policy struct {
	AdminToken string // An admin's token that is not stored.
	// ProxiesNeedCredentials refuses anonymous proxies even before a proxy token exists.
	ProxiesNeedCredentials bool
}

// Record is a stored token. A secret is 130 random bits, so a plain hash protects it.
// A revoked token stays stored, so that revoking the last token does not open the port to everyone.
type Record struct {
	api.Token
	Hash string `json:"hash"`
}

// Keyring holds the tokens. It is safe for concurrent use.
type Keyring struct {
	policy Policy

	// writeMu is held during a change, and guards store. Checks take only mu, so they never wait for the store.
	writeMu sync.Mutex
	store   *store.Store

	mu      sync.RWMutex
	records []Record // In order of name.
	byHash  map[string]api.Token
	// Once a port has had a token, the port always needs one.
	guardsAPI bool
	guardsXDS bool
}

// New returns a keyring that has no stored token yet.
func New(policy Policy) *Keyring {
	k := &Keyring{policy: policy}
	k.Adopt(nil)
	return k
}

// Load reads the tokens from a store, which takes the changes from now on.
func (k *Keyring) Load(s *store.Store) error {
	k.writeMu.Lock()
	defer k.writeMu.Unlock()
	var records []Record
	if err := s.Get(storeKey, &records); err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	k.store = s
	k.Adopt(records)
	return nil
}

// Records returns the stored tokens, for another replica to adopt. The slice is replaced, never changed.
func (k *Keyring) Records() []Record {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.records
}

// Adopt replaces the stored tokens in memory.
func (k *Keyring) Adopt(records []Record) {
	k.mu.Lock()
	defer k.mu.Unlock()

	k.records = records
	k.byHash = map[string]api.Token{}
	k.guardsAPI = k.policy.AdminToken != ""
	k.guardsXDS = k.policy.ProxiesNeedCredentials
	for _, r := range records {
		k.byHash[r.Hash] = r.Token
		if r.Role == api.Proxy {
			k.guardsXDS = true
		} else {
			k.guardsAPI = true
		}
	}
	if k.policy.AdminToken != "" {
		k.byHash[hash(k.policy.AdminToken)] = api.Token{Grant: operator}
	}
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Create makes a token. Its secret is in the result, and nowhere else.
func (k *Keyring) Create(grant api.Grant) (api.Token, error) {
	if err := validate(grant); err != nil {
		return api.Token{}, err
	}
	k.writeMu.Lock()
	defer k.writeMu.Unlock()

	records := slices.Clone(k.Records())
	if err := k.checkConflicts(records, grant); err != nil {
		return api.Token{}, err
	}

	token := api.Token{Grant: grant, CreatedAt: time.Now().UTC()}
	secret := "cp_" + rand.Text()
	record := Record{Token: token, Hash: hash(secret)}
	if i, exists := find(records, grant.Name); exists {
		records[i] = record
	} else {
		records = slices.Insert(records, i, record)
	}
	if err := k.save(records); err != nil {
		return api.Token{}, err
	}

	token.Secret = secret
	return token, nil
}

// checkConflicts returns an error if the tokens that exist rule out a new token.
func (k *Keyring) checkConflicts(records []Record, grant api.Grant) error {
	i, exists := find(records, grant.Name)
	forProxy := grant.Role == api.Proxy
	switch {
	case exists && records[i].RevokedAt == nil:
		return api.Conflict.Errorf("a token named %s exists; revoke it first, or choose another name", grant.Name)
	case exists && (records[i].Role == api.Proxy) != forProxy:
		// Replacing the revoked record could leave its port with no token, and so open.
		return api.Conflict.Errorf("%s was the name of a token for the other port (API or xDS), and cannot be used for this role; choose another name", grant.Name)
	case !k.GuardsAPI() && !forProxy && grant.Role != api.Admin:
		return api.Conflict.Errorf(
			"the first token makes the API ask for tokens, which would lock you out; create one with the role admin first")
	case !exists && len(records) >= maxTokens:
		return api.Conflict.Errorf("there are %d tokens, which is the limit; reuse the name of a revoked one", maxTokens)
	}
	return nil
}

func validate(grant api.Grant) error {
	reserved := []string{Anonymous.Name, Server.Name, operator.Name}
	switch {
	case !spec.ValidName(grant.Name) || slices.Contains(reserved, strings.ToLower(grant.Name)):
		return api.BadRequest.Errorf("%.200q cannot name a token; %s, and none of %s", grant.Name, spec.NameRule, spec.List(reserved))
	case !grant.Has(api.Reader) && grant.Role != api.Proxy:
		return api.BadRequest.Errorf("role is required: read, register, release, admin or proxy")
	case len(grant.Services) > 0 && grant.Role != api.Releaser && grant.Role != api.Registrar:
		return api.BadRequest.Errorf("only the roles release and register can be limited to services")
	case slices.ContainsFunc(grant.Services, func(name string) bool { return !spec.ValidName(name) }):
		return api.BadRequest.Errorf("services must be names of services; %s", spec.NameRule)
	case grant.Role == api.Proxy && !spec.ValidName(grant.Group):
		return api.BadRequest.Errorf("the role proxy needs the group that the token is bound to; %s", spec.NameRule)
	case grant.Role != api.Proxy && grant.Group != "":
		return api.BadRequest.Errorf("only the role proxy has a group")
	}
	return nil
}

// Revoke ends a token. Revoking it again changes nothing.
func (k *Keyring) Revoke(name string) (api.Token, error) {
	k.writeMu.Lock()
	defer k.writeMu.Unlock()
	records := slices.Clone(k.Records())
	i, exists := find(records, name)
	if !exists {
		return api.Token{}, api.NotFound.Errorf(`no token is named %.200q; "controlplane token list" shows them`, name)
	}
	if records[i].RevokedAt != nil {
		return records[i].Token, nil
	}

	records[i].RevokedAt = new(time.Now().UTC())
	isAdmin := func(r Record) bool { return r.Role == api.Admin && r.RevokedAt == nil }
	anAdminRemains := k.policy.AdminToken != "" || slices.ContainsFunc(records, isAdmin)
	if records[i].Role == api.Admin && !anAdminRemains {
		return api.Token{}, api.Conflict.Errorf("%s is the last admin token; create another first", records[i].Name)
	}
	return records[i].Token, k.save(records)
}

// List returns every token, in order of name.
func (k *Keyring) List() []api.Token {
	k.mu.RLock()
	defer k.mu.RUnlock()
	tokens := make([]api.Token, len(k.records))
	for i, r := range k.records {
		tokens[i] = r.Token
	}
	return tokens
}

func find(records []Record, name string) (int, bool) {
	return slices.BinarySearchFunc(records, name, func(r Record, name string) int { return strings.Compare(r.Name, name) })
}

func (k *Keyring) save(records []Record) error {
	err := k.store.Put(store.Batch{storeKey: records})
	switch {
	case errors.Is(err, store.ErrUnknown):
		return api.OutcomeUnknown.Errorf(`%v; "controlplane token list" shows whether it took effect`, err)
	case err != nil:
		return api.StoreUnavailable.Errorf("nothing changed, because the store failed: %v; check etcd, or the server's disk", err)
	}
	k.Adopt(records)
	return nil
}
