package control

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

// recovery answers a release that was rejected or has failed: with a rollback, or by leaving it in place.
type recovery struct {
	releaser *releaser
	gate     *fleet.Gate
	configs  *Configs
}

// heldError is the reason why a bad release is better left in place.
type heldError string

func (e heldError) Error() string { return string(e) }

// handleFailure stores the verdict on a bad release and what follows from it, in one commit.
func (r *recovery) handleFailure(failed release.Receipt) error {
	origin, err := r.originOf(failed.Release)
	if err != nil {
		return err // The store's trouble says nothing of the release, so the settler tries again.
	}

	warnings := r.releaser.lookUpWaysBack(failed.Release.MovedServices())

	return r.releaser.writer.write(func(current *head.Head) (*change, error) {
		repeat, err := r.provenRepeat(current, failed.Release)
		if err != nil {
			return nil, err
		}
		if repeat != "" { // A drain may have cleared the way back on the word of that switch.
			return leaveInPlace(current, failed, heldError("it failed after its deadline, and "+repeat+" has proven the same switch")), nil
		}

		d, err := r.draftRollback(current, failed.Release, origin)
		if err == nil {
			d.Warnings = append(d.Warnings, warnings...)
			err = buildRollback(current, d, failed)
		}
		if err != nil {
			return leaveInPlace(current, failed, err), nil
		}

		failed.Release.Recovery = &release.Recovery{State: release.Recovering, Version: d.Version}
		c, err := r.releaser.toChange(d)
		if err != nil {
			return nil, err
		}
		c.verdict = &failed
		return c, nil
	})
}

// provenRepeat names a proven switch that has repeated a move which failed late, or returns "".
func (r *recovery) provenRepeat(current *head.Head, bad release.Release) (string, error) {
	for _, service := range bad.MovedServices() {
		traffic := current.Traffic[service]
		if !bad.Late || traffic.MovedIn != bad.Generation || traffic.RetriedIn == 0 {
			continue
		}
		repeat, err := r.releaser.history.Release(traffic.RetriedIn)
		if err != nil || repeat.Status.Succeeded() {
			return repeat.Version, err
		}
	}
	return "", nil
}

// originOf returns what a bad apply or maintenance changed. The origin is empty if the history has lost it, or for any other kind.
func (r *recovery) originOf(bad release.Release) (history.Origin, error) {
	if bad.Kind != release.Apply && bad.Kind != release.Maintenance {
		return history.Origin{}, nil
	}
	origin, err := r.releaser.history.Origin(bad.Generation)
	if err != nil && !errors.Is(err, history.ErrNotFound) {
		return origin, fmt.Errorf("find what %s changed: %w", bad.Version, err)
	}
	return origin, nil
}

// draftRollback returns the rollback of a bad release, or the reason why there is none.
func (r *recovery) draftRollback(current *head.Head, bad release.Release, origin history.Origin) (*draft, error) {
	switch {
	case bad.Kind == release.Rollback:
		return nil, heldError("a rollback is never rolled back" + wayForward(bad))
	case bad.OnFailure == release.Hold:
		return nil, heldError("on_failure is hold")
	case bad.Late && bad.Kind == release.Apply && current.Generation != bad.Generation:
		return nil, heldError("it failed after its deadline, and later releases may rest on it")
	case !bad.Changed:
		return nil, heldError("it changed nothing, so there is nothing to undo")
	case bad.Kind == release.Apply:
		return r.undoApply(current, bad, origin)
	case bad.Kind == release.Maintenance:
		return undoMaintenance(current, bad, origin.Maintenance)
	}
	return r.undoMove(current, bad)
}

// wayForward says how to leave a rollback by hand that has failed. An automatic one left a backend that had failed too.
func wayForward(rollback release.Release) string {
	if rollback.Actor == access.Server.Name || len(rollback.Moves) == 0 || rollback.Moves[0].From == "" {
		return ""
	}
	move := rollback.Moves[0]
	var services []string
	for _, other := range rollback.Moves {
		if other.From == move.From {
			services = append(services, other.Service)
		}
	}
	return fmt.Sprintf(`; "controlplane switch %s %s" returns to the backend that it left`, strings.Join(services, ","), move.From)
}

func (r *recovery) undoApply(current *head.Head, bad release.Release, origin history.Origin) (*draft, error) {
	if origin.Delta == nil {
		return nil, errors.New("the history no longer has what it changed")
	}
	if origin.Delta.First() {
		return nil, heldError("there is no earlier config to go back to")
	}
	d, _, err := r.configs.undo(current, bad, *cmp.Or(origin.Fallback, origin.Delta))
	return d, err
}

// undoMove takes back all the services that a release moved, or none.
func (r *recovery) undoMove(current *head.Head, bad release.Release) (*draft, error) {
	services := slices.DeleteFunc(bad.MovedServices(), func(service string) bool { return current.Traffic[service].MovedIn != bad.Generation })
	if len(services) == 0 {
		return nil, errors.New("a later release has moved the traffic since")
	}
	d, err := retreat(current, services)
	if err != nil {
		return nil, err
	}
	for _, service := range services {
		if why := r.gate.WhyNoAutomaticRollback(current, service); why != "" {
			return nil, heldError(why)
		}
	}
	return d, nil
}

// buildRollback builds an automatic rollback. It ignores a freeze, and skips the gate.
func buildRollback(current *head.Head, d *draft, failed release.Receipt) error {
	if !d.Changed {
		return errors.New("later releases have changed all that it changed")
	}

	bad := failed.Release
	reason := bad.Version + " was " + string(bad.Status)
	if bad.Status == release.Failed {
		reason = bad.Version + " failed"
	}
	d.cause = reason + ". " + bad.Hint
	d.resend = nackedTypes(current, failed.Rows)

	options := api.Options{Reason: reason, Deadline: spec.Duration(bad.Deadline.Sub(bad.CreatedAt))}
	return d.build(current, request{Options: options, caller: access.Server})
}

// nackedTypes returns, by view, the types to send again whatever their content: a proxy may have applied a part of them.
func nackedTypes(current *head.Head, rows []release.Row) map[string][]snapshot.Type {
	types := map[string][]snapshot.Type{}
	for _, row := range rows {
		view := current.Set.Resolve(row.View())
		for t, exchange := range row.Shown().Types {
			if exchange.Error != "" && !exchange.Inherited && !slices.Contains(types[view], t) {
				types[view] = append(types[view], t)
			}
		}
	}
	return types
}

// leaveInPlace stores the verdict on a release that is not rolled back, and why not.
func leaveInPlace(current *head.Head, failed release.Receipt, why error) *change {
	bad := &failed.Release
	bad.Recovery = &release.Recovery{State: release.Refused, Detail: why.Error()}
	if _, held := errors.AsType[heldError](why); held {
		bad.Recovery.State = release.Held
	}

	next := current.Copy()
	for _, service := range bad.MovedServices() {
		traffic := current.Traffic[service]
		isOfTheseWeights := traffic.MovedIn == bad.Generation || traffic.RetriedIn == bad.Generation
		if bad.Status == release.Failed && isOfTheseWeights && traffic.Split == nil {
			next.Traffic = next.State().MarkBad(service).Traffic
		}
	}
	return &change{next: next, verdict: &failed}
}
