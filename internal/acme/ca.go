package acme

import (
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"example.com/controlplane/internal/bounded"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/spec"
)

const (
	requestTimeout = 30 * time.Second
	maxReplySize   = 1 << 20
)

// authority is one CA, and this installation's account there. It is safe for concurrent use.
type authority struct {
	*acme.Client
	settings spec.ACME
	roots    []byte // The content of the file settings.CA.
	history  *history.History

	signingIn sync.Mutex // Makes the first orders share one account.
	account   *acme.Account
}

func newAuthority(settings spec.ACME, roots []byte, db *history.History) *authority {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: requestTimeout}
	if settings.CA != "" {
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM(roots)
		transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	}

	client := &acme.Client{
		Directory:  settings.Directory,
		UserAgent:  "controlplane",
		HTTPClient: &http.Client{Transport: bounded.Transport{Base: transport, Limit: maxReplySize}, Timeout: requestTimeout},
	}
	return &authority{Client: client, settings: settings, roots: roots, history: db}
}

// signIn returns the account. The CA creates one for a new key, and returns the existing one for a key that it knows.
func (a *authority) signIn(ctx context.Context) (acme.Account, error) {
	a.signingIn.Lock()
	defer a.signingIn.Unlock()
	if a.account != nil {
		return *a.account, nil
	}

	key, err := a.accountKey()
	if err != nil {
		return acme.Account{}, fmt.Errorf("keep the account's key: %w", err)
	}
	var contact []string
	if a.settings.Email != "" {
		contact = []string{"mailto:" + a.settings.Email}
	}

	account, err := a.NewAccount(ctx, acme.Account{PrivateKey: key, Contact: contact, TermsOfServiceAgreed: a.settings.AgreeTOS})
	if err != nil {
		return acme.Account{}, err
	}
	if len(contact) > 0 && !slices.Equal(account.Contact, contact) {
		// A certificate matters more than the address, so a refusal is ignored.
		_, _ = a.UpdateAccount(ctx, acme.Account{PrivateKey: key, Location: account.Location, Contact: contact})
	}
	a.account = &account
	return account, nil
}

// signOut makes the next order ask for the account again, which the CA may have lost.
func (a *authority) signOut() {
	a.signingIn.Lock()
	defer a.signingIn.Unlock()
	a.account = nil
}

// accountKey stores a new key before the CA sees it.
func (a *authority) accountKey() (crypto.Signer, error) {
	stored, err := a.history.ACMEAccountKey(a.Directory)
	if err != nil {
		return nil, err
	}
	if stored != nil {
		return parseKey(stored)
	}

	key, encoded, err := certs.NewKey()
	if err != nil {
		return nil, err
	}
	return key, a.history.SaveACMEAccountKey(a.Directory, encoded)
}

func parseKey(encoded []byte) (crypto.Signer, error) {
	block, _ := pem.Decode(encoded)
	if block == nil {
		return nil, errors.New("a stored key is damaged")
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, err
	}
	return key.(crypto.Signer), nil
}

// describe returns the CA's own words for an error, if it has any.
func describe(err error) string {
	problem, fromCA := errors.AsType[acme.Problem](err)
	if !fromCA || problem.Detail == "" {
		return err.Error()
	}

	details := []string{problem.Detail}
	for _, part := range problem.Subproblems {
		details = append(details, part.Detail)
	}
	kind := strings.TrimPrefix(problem.Type, acme.ProblemTypeNamespace)
	return fmt.Sprintf("the CA says: %s (%s)", strings.Join(details, "; "), kind)
}
