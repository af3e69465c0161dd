package control

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
)

// request asks for a release.
type request struct {
	api.Options
	caller api.Grant
	// intent is a digest of what is asked for, so that an idempotency key cannot be used for something else.
	intent string
	// trials is nil for the server's own releases, which never wait for one.
	trials *trials
	// revision is the build that the target of a switch must have, or "".
	revision string
	// answered is for an apply: see [release.Plan.Answered].
	answered []string
	// draft returns the release that the request would make of a head.
	draft func(current *head.Head) (*draft, error)
}

func (r request) validate() error {
	if _, isVersion := release.ParseVersion(r.IfGeneration); r.IfGeneration != "" && !isVersion {
		return api.BadRequest.Errorf("if_generation must be a generation, like 7 or v7")
	}
	if len(r.Reason) > api.MaxReason || len(r.IdempotencyKey) > api.MaxKey {
		return api.BadRequest.Errorf("the limit is %d bytes for reason, and %d for Idempotency-Key", api.MaxReason, api.MaxKey)
	}
	return nil
}

// checkConditions checks the caller's if_generation, and the freeze.
func (r request) checkConditions(current *head.Head, d *draft) error {
	if expected, _ := release.ParseVersion(r.IfGeneration); r.IfGeneration != "" && expected != current.Generation {
		return api.Stale.Errorf("the newest release is %s, not %s; look at what has changed, and try again",
			current.Version(), release.Version(expected))
	}

	makesRelease := d.Changed || !r.SkipUnchanged
	freeze := current.Freeze
	if freeze == nil || !makesRelease {
		return nil
	}
	if freeze.AllowRollback && d.Kind == release.Rollback {
		return nil
	}
	return frozenError(freeze)
}

func frozenError(freeze *api.Freeze) error {
	return api.Frozen.Errorf(`%s froze releases at %s (%s); "controlplane unfreeze" ends that`,
		freeze.Actor, freeze.Since.Format(time.RFC3339), cmp.Or(freeze.Reason, "no reason given"))
}

// keyDigest is per caller, so that one caller cannot learn or block another's idempotency keys.
func (r request) keyDigest() string { return digest(r.caller.Name, r.IdempotencyKey) }

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// checkStageEnabled refuses to wait for active or verified where the config does not enable that for the services.
// With no services, any of the config's will do.
func checkStageEnabled(config *spec.Config, services []string, stage release.Stage) error {
	if len(services) == 0 {
		services = spec.Names(config.Services)
	}
	switch {
	case stage == release.Active && !config.Proxies.ReadsAdmins():
		return api.StageNotEnabled.Errorf("the stage active is not enabled; set proxies.admin in the config, or wait for acked")
	case stage == release.Verified && !slices.ContainsFunc(services, config.Probes):
		return api.StageNotEnabled.Errorf(
			"the stage verified is not enabled; set proxies.traffic and the service's verify in the config, or wait for an earlier stage")
	}
	return nil
}
