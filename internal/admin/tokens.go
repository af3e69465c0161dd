package admin

import "example.com/controlplane/internal/api"

func (l *Leader) getCaller(c call, _ none) (api.Grant, error) {
	return c.caller, nil
}

func (l *Leader) listTokens(_ call, p api.Page) (api.Tokens, error) {
	tokens, next := api.Cut(l.options.Keyring.List(), p, func(t api.Token) string { return t.Name })
	return api.Tokens{Tokens: tokens, Next: next}, nil
}

func (l *Leader) createToken(c call, grant api.Grant) (api.Token, error) {
	token, err := l.options.Keyring.Create(grant)
	if err != nil {
		return api.Token{}, err
	}
	l.options.Log.Info("token created", "name", grant.Name, "role", grant.Role, "actor", c.caller.Name)

	// The first proxy token shuts out the proxies that have no token. That must happen now, and not at some later restart.
	l.options.Process.Readmit()
	return token, nil
}

func (l *Leader) revokeToken(c call, _ none) (api.Token, error) {
	token, err := l.options.Keyring.Revoke(c.pathValue("name"))
	if err != nil {
		return api.Token{}, err
	}
	l.options.Log.Info("token revoked", "name", token.Name, "actor", c.caller.Name)

	if token.Role == api.Proxy {
		l.options.Process.Readmit()
	}
	return token, nil
}
