package admin

import "example.com/controlplane/internal/api"

func (l *Leader) listReceivers(_ call, _ none) (api.Receivers, error) {
	return l.controller.Notifier.Receivers(), nil
}

func (l *Leader) testReceivers(c call, p api.TestReceivers) (api.TestedReceivers, error) {
	return l.controller.Notifier.Test(c.Context(), c.caller, p)
}
