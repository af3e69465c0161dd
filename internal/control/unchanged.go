package control

import (
	"cmp"
	"slices"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
)

// unchanged answers a request that changes nothing with the release that made this state,
// so that a repeated command waits for the same proof as the first.
func unchanged(current *head.Head, d *draft, established release.Release) decision {
	decided := decision{draft: d, earlier: established.Generation}
	if d.next.ViaAPI != current.ViaAPI || d.next.FileDigest != current.FileDigest {
		next := current.Copy()
		next.ConfigSource = d.next.ConfigSource
		decided.change = &change{next: next}
	}
	return decided
}

// established returns the release that made things as an unchanged draft wants them.
// If that release, or a repeat of it, has come to nothing, it returns the last repeat.
func (r *releaser) established(current *head.Head, d *draft) (release.Release, error) {
	var movedIn, judgedIn uint64
	for _, move := range d.Moves {
		movedIn = max(movedIn, current.Traffic[move.Service].MovedIn)
		judgedIn = max(judgedIn, current.Traffic[move.Service].JudgedIn())
	}

	first, err := r.history.Release(cmp.Or(movedIn, d.maintenanceSetIn(current), current.ConfigIn))
	if err != nil || judgedIn == movedIn {
		return first, err
	}
	last, err := r.history.Release(judgedIn)
	if cameToNothing(first) || cameToNothing(last) {
		return last, err
	}
	return first, err
}

func cameToNothing(r release.Release) bool { return r.Status.Bad() || r.Status == release.TimedOut }

// needsNewProof reports whether a request that changes nothing must still make a release.
// An old failure is no answer to a new call: whatever was broken may have been mended.
func needsNewProof(current *head.Head, d *draft, established release.Release) bool {
	if d.Maintenance != nil {
		return d.maintenanceSetIn(current) == 0 || cameToNothing(established)
	}
	if len(d.Moves) > 1 {
		// Only a release that moved them all speaks for them all.
		isOthers := func(service string) bool {
			return current.Traffic[service].JudgedIn() != established.Generation || current.Traffic[service].Bad
		}
		if slices.ContainsFunc(d.MovedServices(), isOthers) {
			return true
		}
	}
	if d.Kind != release.Switch || established.Kind == release.Apply {
		return established.Status == release.Failed
	}
	// Only a proven switch lets a drain clear the way back.
	return current.Traffic[d.Service].Bad || cameToNothing(established)
}

// asUnchanged presents a release as the answer to a request that changed nothing.
func asUnchanged(r release.Release, asked release.Release) release.Release {
	r.Changed = false
	r.Changes = nil
	r.Warnings = nil
	r.Builds = asked.Builds
	r.SetMoves(asked.Moves...)
	if asked.Maintenance != nil {
		r.Maintenance = asked.Maintenance
		r.Services = asked.Services
	}
	r.Overtaken = slices.DeleteFunc(slices.Clone(r.Overtaken), func(service string) bool { return !asked.Sets(service) })
	return r
}
