package control

import (
	"errors"
	"log/slog"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/notify"
	"example.com/controlplane/internal/release"
)

// Evidence makes durable what the tracker has gathered: the receipts and the roster.
type Evidence struct {
	head     func() *head.Head
	history  *history.History
	tracker  *release.Tracker
	announce *announcer
	log      *slog.Logger
}

// Save stores all that is new, and only then announces it.
func (e *Evidence) Save() error {
	messagesOf := func(r release.Release) []history.Message { return notify.OfEvidence(e.history, e.head(), r) }
	return e.history.SaveEvidence(e.tracker, messagesOf, func(receipts []release.Receipt) {
		e.announce.saved(receipts, e.tracker)
	})
}

// refresh brings the store up to date before a read. If it cannot, the reader gets
// what is durable, and the settler, which keeps trying, logs why.
func (e *Evidence) refresh() { _ = e.Save() }

// Backup returns the store as of one moment, with the evidence so far.
func (e *Evidence) Backup() ([]byte, error) {
	if err := e.Save(); err != nil {
		e.log.Warn("the backup lacks the newest evidence", "error", err)
	}
	return e.history.Backup()
}

// ForgetProxy takes a lost proxy off the roster, so that no release waits for its evidence.
func (e *Evidence) ForgetProxy(caller api.Grant, id string) error {
	err := e.tracker.Forget(id)
	switch {
	case errors.Is(err, release.ErrUnknownProxy):
		return fleet.ErrUnknownProxy(id)
	case errors.Is(err, release.ErrConnected):
		return api.Conflict.Errorf("the proxy %s is connected; only a lost one can be forgotten, so stop it first", id)
	}

	e.log.Info("proxy forgotten", "node", id, "actor", caller.Name)
	if err := e.Save(); err != nil {
		return api.StoreUnavailable.Errorf("the proxy is forgotten, but a restart would bring it back, because the store failed: %v", err)
	}
	return nil
}

// RetireProxy takes a proxy off the roster once it has no stream, and reports whether that is now.
func (e *Evidence) RetireProxy(caller api.Grant, id string) (left bool, err error) {
	left, err = e.tracker.Retire(id)
	if err != nil {
		return false, fleet.ErrUnknownProxy(id)
	}

	e.log.Info("proxy retired", "node", id, "connected", !left, "actor", caller.Name)
	if err := e.Save(); err != nil && left {
		return left, api.StoreUnavailable.Errorf("the proxy is retired, but a restart would bring it back, because the store failed: %v", err)
	}
	return left, nil
}
