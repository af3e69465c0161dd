package admin

import "example.com/controlplane/internal/api"

func (l *Leader) retryCertificates(_ call, _ none) (api.RetriedHosts, error) {
	return api.RetriedHosts{Hosts: l.controller.Issuer.Retry()}, nil
}
