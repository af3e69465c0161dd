package control

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

// Configs applies config files, and compares them with the config in force.
type Configs struct {
	releaser     *releaser
	history      *history.History
	tracker      *release.Tracker
	certificates *Certificates
	replicated   bool
	log          *slog.Logger
}

// Get returns the config in force, with its defaults filled in.
func (c *Configs) Get() (*spec.Config, error) {
	config := c.releaser.writer.Head().Config
	if config == nil {
		return nil, api.NotFound.Errorf("%v", head.ErrNoConfig())
	}
	return config, nil
}

// Diff says what applying a file would do.
func (c *Configs) Diff(file api.File) (api.ConfigDiff, error) {
	config, warnings, err := c.parse(file)
	if err != nil {
		return api.ConfigDiff{}, err
	}
	return c.compare(config, warnings)
}

func (c *Configs) compare(config *spec.Config, warnings spec.Problems) (api.ConfigDiff, error) {
	current := c.releaser.writer.Head()
	if _, err := current.State().Apply(config); err != nil {
		return api.ConfigDiff{}, api.Conflict.Errorf("%v", err)
	}

	delta := current.State().Compare(config)
	return api.ConfigDiff{
		Changed:    !delta.Empty(),
		Changes:    append([]string{}, delta.Describe()...),
		Warnings:   append([]string{}, slices.Concat(delta.Warnings(current.State(), config), warningLines(warnings))...),
		NeedsPrune: len(delta.Removals()) > 0,
		Generation: current.Generation,
	}, nil
}

// Apply replaces the config. It never moves traffic, and unchanged content makes no release.
func (c *Configs) Apply(ctx context.Context, caller api.Grant, p api.Apply) (release.Release, error) {
	receipt, err := c.apply(ctx, caller, p)

	// The release builds only what has changed, and its faults have no positions. The whole check is slower, and gives all of them.
	if problem, isProblem := errors.AsType[*api.Problem](err); isProblem && problem.Code == api.InvalidConfig {
		if _, _, faults := c.parse(p.File); faults != nil {
			return receipt, faults
		}
	}
	return receipt, err
}

func (c *Configs) apply(ctx context.Context, caller api.Grant, p api.Apply) (release.Release, error) {
	config, warnings, err := c.parseWith(p.File, snapshot.CheckWithoutBuilding)
	if err != nil {
		return release.Release{}, err
	}

	p.SkipUnchanged = true
	receipt, err := c.releaser.submit(ctx, request{
		Options:  p.Options,
		caller:   caller,
		intent:   digest("apply", string(p.Data)),
		answered: c.releaser.fleet.Trials.Answering(ctx),
		draft: func(current *head.Head) (*draft, error) {
			d, err := c.draftApply(current, config, p.Prune)
			if err != nil {
				return nil, err
			}
			d.next.ViaAPI = true
			d.Warnings = append(d.Warnings, warningLines(warnings)...)
			return d, nil
		},
	})

	if err == nil && !receipt.Changed {
		receipt.Warnings = warningLines(warnings) // No release was made that could hold them.
	}
	return receipt, err
}

func (c *Configs) parse(file api.File) (config *spec.Config, warnings spec.Problems, err error) {
	return c.parseWith(file, snapshot.Check)
}

func (c *Configs) parseWith(file api.File, check spec.Check) (config *spec.Config, warnings spec.Problems, err error) {
	config, warnings, err = spec.ParseWithWarnings(cmp.Or(file.Name, "config"), file.Data, check, c.certificates.dir.Check)
	if err != nil {
		return nil, nil, invalidConfig(err)
	}
	return config, warnings, nil
}

func (c *Configs) draftApply(current *head.Head, config *spec.Config, prune bool) (*draft, error) {
	state, err := current.State().Apply(config)
	if err != nil {
		return nil, api.Conflict.Errorf("%v", err)
	}

	d := configDraft(current, release.Apply, state)
	d.next.Maintenance = maintenanceAfterApply(current, config)
	if removals := d.origin.Delta.Removals(); len(removals) > 0 && !prune {
		return nil, api.NeedsPrune.Errorf("this would remove %s; if that is meant, add --prune (prune=true)", spec.List(removals))
	}
	if d.next.Secrets, err = c.certificates.load(current, config); err != nil {
		return nil, invalidConfig(err)
	}
	if d.origin.Fallback, err = c.fallbackFor(*d.origin.Delta); err != nil {
		return nil, err
	}
	return d, nil
}

// fallbackFor returns a delta as if the applies that are not yet proven had not come between, or nil if there are none.
// An automatic rollback undoes that, and so never returns to a config that was not proven.
func (c *Configs) fallbackFor(delta spec.Delta) (*spec.Delta, error) {
	var fallback *spec.Delta
	for _, generation := range c.tracker.Unproven() {
		earlier, err := c.history.Origin(generation)
		if err != nil && !errors.Is(err, history.ErrNotFound) {
			return nil, err
		}
		if earlier.Delta != nil {
			delta = delta.Over(*cmp.Or(earlier.Fallback, earlier.Delta))
			fallback = &delta
		}
	}
	return fallback, nil
}

// undo reverts a delta of an apply. It leaves what has changed again since, and names that in changedSince.
func (c *Configs) undo(current *head.Head, apply release.Release, delta spec.Delta) (d *draft, changedSince []string, err error) {
	state, changedSince, err := current.State().Undo(delta, apply.Generation)
	if err != nil {
		return nil, changedSince, api.CannotRollBack.Errorf("%s cannot be undone: %v; apply the config that you want instead", apply.Version, err)
	}

	d = configDraft(current, release.Rollback, state)
	d.RollbackOf = &apply.Version
	if d.next.Secrets, err = c.certificates.load(current, state.Config); err != nil {
		return nil, changedSince, api.CannotRollBack.Errorf("%s cannot be undone: %v", apply.Version, err)
	}
	return d, changedSince, nil
}
