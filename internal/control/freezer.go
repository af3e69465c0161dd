package control

import (
	"log/slog"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
)

// Freezer stops releases, and allows them again.
type Freezer struct {
	writer *writer
	log    *slog.Logger
}

// Freeze refuses releases until [Freezer.Unfreeze]. Automatic rollbacks go on.
func (f *Freezer) Freeze(caller api.Grant, p api.Reason) (api.FreezeState, error) {
	if len(p.Reason) > api.MaxReason {
		return api.FreezeState{}, api.BadRequest.Errorf("the limit for reason is %d bytes", api.MaxReason)
	}
	return f.set(caller, &api.Freeze{Actor: caller.Name, Reason: p.Reason, Since: time.Now().UTC(), AllowRollback: p.AllowRollback})
}

// Unfreeze allows releases again.
func (f *Freezer) Unfreeze(caller api.Grant) (api.FreezeState, error) { return f.set(caller, nil) }

func (f *Freezer) set(caller api.Grant, freeze *api.Freeze) (api.FreezeState, error) {
	err := f.writer.write(func(current *head.Head) (*change, error) {
		next := current.Copy()
		next.Freeze = freeze
		return &change{next: next, freezeActor: caller.Name}, nil
	})
	if err != nil {
		return api.FreezeState{}, err
	}

	f.log.Info("freeze set", "frozen", freeze != nil, "actor", caller.Name, "version", f.writer.Head().Version())
	return api.FreezeState{Freeze: freeze}, nil
}
