package api

import (
	"slices"
	"strings"
)

// Has reports whether the grant includes a role of the HTTP API.
func (g Grant) Has(role Role) bool {
	ranks := []Role{Reader, Registrar, Releaser, Admin}
	return slices.Contains(ranks, role) && slices.Index(ranks, g.Role) >= slices.Index(ranks, role)
}

// MayMove reports whether the grant allows moving a service's traffic.
func (g Grant) MayMove(service string) bool {
	return g.Has(Releaser) && g.Covers(service)
}

// Covers reports whether the grant applies to a service. A grant that lists no service applies to all.
func (g Grant) Covers(service string) bool {
	return len(g.Services) == 0 || slices.ContainsFunc(g.Services, func(name string) bool { return strings.EqualFold(name, service) })
}
