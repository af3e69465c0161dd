package head

import (
	"bytes"
	"maps"
	"slices"

	"example.com/controlplane/internal/spec"
)

// HasEverySecret is false after a restore, until the files that the proxies need are in place.
func (h *Head) HasEverySecret() bool {
	if h.Config == nil {
		return false
	}
	missing := func(secret spec.Secret) bool {
		_, ok := h.Secrets[secret.Files]
		return !ok && secret.IsForProxies()
	}
	return !slices.ContainsFunc(h.Config.Secrets(), missing)
}

// SameSecrets reports whether two sets of files have the same contents.
func SameSecrets(a, b map[spec.Files]spec.PEM) bool {
	return maps.EqualFunc(a, b, func(a, b spec.PEM) bool {
		return bytes.Equal(a.Cert, b.Cert) && bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Plain, b.Plain)
	})
}
