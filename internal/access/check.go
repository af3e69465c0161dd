package access

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"example.com/controlplane/internal/api"
)

// GuardsAPI reports whether calls to the API need a token.
func (k *Keyring) GuardsAPI() bool {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.guardsAPI
}

// HasProxyTokens reports whether any token for the xDS port was ever created.
func (k *Keyring) HasProxyTokens() bool {
	return slices.ContainsFunc(k.List(), func(t api.Token) bool { return t.Role == api.Proxy })
}

// Caller returns what a secret allows in the API.
func (k *Keyring) Caller(secret string) (api.Grant, error) {
	k.mu.RLock()
	defer k.mu.RUnlock()

	token, valid := k.lookUp(secret)
	switch {
	case secret == "" && !k.guardsAPI:
		return Anonymous, nil
	case secret == "":
		return api.Grant{}, api.Unauthorized.Errorf(
			`this server needs a token: pass --token, set CONTROLPLANE_TOKEN, or send "Authorization: Bearer TOKEN"`)
	case !valid:
		return api.Grant{}, api.Unauthorized.Errorf("the token is unknown or revoked; ask an admin for a new one")
	default:
		return token.Grant, nil
	}
}

// AdmitProxy returns an error if a client may not have a group's config and keys.
// The certificate must be verified already. It names its groups as its OU. A token takes precedence over a certificate.
func (k *Keyring) AdmitProxy(secret string, certificate *x509.Certificate, group string) error {
	k.mu.RLock()
	defer k.mu.RUnlock()

	switch {
	case secret != "":
		return k.admitToken(secret, group)
	case certificate != nil:
		return admitCertificate(certificate, group)
	case k.guardsXDS:
		return errors.New(`this server needs a proxy token or a client certificate; see "controlplane bootstrap --help"`)
	default:
		return nil
	}
}

func (k *Keyring) admitToken(secret, group string) error {
	token, valid := k.lookUp(secret)
	if !valid || token.Role != api.Proxy {
		return errors.New("the token is unknown, revoked, or not of the role proxy")
	}
	if token.Group != group {
		return fmt.Errorf("the token %s is for the group %s, not %.256q", token.Name, token.Group, group)
	}
	return nil
}

func admitCertificate(certificate *x509.Certificate, group string) error {
	groups := certificate.Subject.OrganizationalUnit
	if !slices.Contains(groups, group) {
		return fmt.Errorf("the certificate's OU is %q, which is not the group %.256q", groups, group)
	}
	return nil
}

// lookUp returns a secret's token, and false if the token is unknown or revoked. The caller holds mu.
func (k *Keyring) lookUp(secret string) (api.Token, bool) {
	token, known := k.byHash[hash(secret)]
	return token, known && token.RevokedAt == nil
}
