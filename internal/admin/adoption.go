package admin

import "example.com/controlplane/internal/api"

func (l *Leader) adoptNodes(c call, _ none) (api.Adoption, error) {
	return l.controller.Adopter.Adopt(c.caller)
}
