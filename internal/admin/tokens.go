package admin

import (
	"fmt"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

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

	token.Warnings = unknownServices(l.controller.Head().Config, grant.Services)
	return token, nil
}

// unknownServices returns a warning for each name that the config lacks. That is no error, since a token may come before its service.
func unknownServices(config *spec.Config, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	if config == nil {
		return []string{"the server has no config yet, so the names of the services were not checked"}
	}

	var warnings []string
	known := spec.Names(config.Services)
	for _, name := range names {
		if _, exists := config.Services[spec.Spell(name, known)]; !exists {
			warnings = append(warnings, fmt.Sprintf("the config has no service %q; it has: %s", name, spec.List(known)))
		}
	}
	return warnings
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
