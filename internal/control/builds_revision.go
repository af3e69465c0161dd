package control

import (
	"fmt"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/fleet"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// checkRevisionParam says why a service cannot be released with the revision of a call, or returns nil.
func checkRevisionParam(current *head.Head, service string, revision *string) error {
	if revision == nil {
		return nil
	}
	if err := spec.CheckRevision(*revision); err != nil {
		return api.BadRequest.Errorf("revision %v; name the build, or leave revision out", err)
	}
	if why := whyNoBuilds(current, service); why != "" {
		return api.BadRequest.Errorf("the revision cannot be checked: %s", why)
	}
	return nil
}

func valueOf(revision *string) string {
	if revision == nil {
		return ""
	}
	return *revision
}

// withRevision adds a call's revision, if it has one, to the digest of what it asks for.
func withRevision(intent string, revision *string) string {
	if revision == nil {
		return intent
	}
	return digest(intent, *revision)
}

// revisionOf returns the build that a service's target must have in a request's draft, or "".
func (r request) revisionOf(d *draft, service string) string {
	for _, step := range d.rollouts {
		if step.Service == service && d.Kind == release.Rollout {
			return step.Revision
		}
	}
	return r.revision
}

func (t *trials) checkRevision(current *head.Head, d *draft, target side, revision string) error {
	if why := whyNotRevision(t.fleet.Gate, current, target, revision, t.started, t.gaps); why != "" {
		return api.WrongRevision.Errorf("%s. Nothing changed; try again once each instance answers with that build", why)
	}
	if gap := t.gaps.last(target); gap != "" {
		d.Warnings = append(d.Warnings, fmt.Sprintf("the build of %s of %s was not read everywhere: %s", target.backend, target.service, gap))
	}
	return nil
}

// hasNewInstance reports whether another read may reach an instance that the last one missed.
func (t *trials) hasNewInstance(current *head.Head, target side) bool {
	mayRetry := len(t.gaps[target]) < maxTrials && time.Since(t.started) < retryTrialsFor && t.gaps.last(target) == ""
	return mayRetry && t.fleet.Gate.Since(current, target.service, target.backend, t.started).Unasked > 0
}

// whyNotRevision says which instances have not reported a revision, and that alone, since a time. It returns "" if all have.
func whyNotRevision(gate *fleet.Gate, h *head.Head, target side, revision string, since time.Time, gaps buildGaps) string {
	unknown := fmt.Sprintf("%s of %s is not known to be the build %q", target.backend, target.service, revision)
	if why := whyNoBuilds(h, target.service); why != "" {
		return unknown + ": " + why
	}

	build := gate.Since(h, target.service, target.backend, since)
	switch gap := gaps.last(target); {
	case build.HasOtherThan(revision):
		return fmt.Sprintf("%s of %s is not the build %q: it is %s", target.backend, target.service, revision, build.Except(revision))
	case build.Is(revision):
		return ""
	case gap != "" && build.Unasked > 0:
		return fmt.Sprintf("%s: %s; %s", unknown, build.Except(revision), gap)
	}
	return unknown + ": " + build.Except(revision)
}
