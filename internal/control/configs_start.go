package control

import (
	"context"
	"errors"
	"slices"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/spec"
)

// maxEarlierFiles is how many start files are remembered, so that a replica with an old one changes nothing.
const maxEarlierFiles = 20

var errAppliedMeanwhile = errors.New("a config was applied meanwhile")

// ApplyAtStart applies the file that a server was started with: to an empty
// store, and again when the file has changed, unless the API has taken over.
func (c *Configs) ApplyAtStart(file api.File, prune bool) error {
	fileDigest := digest(string(file.Data))
	if c.ignoresFile(c.releaser.writer.Head(), fileDigest) {
		c.warnIfDifferent(file)
		return nil
	}

	config, warnings, err := c.parseAtStart(file)
	if err != nil {
		return err
	}
	_, err = c.releaser.submit(context.Background(), request{
		Options: api.Options{SkipUnchanged: true, Reason: "serve --config"},
		caller:  access.Server,
		draft: func(current *head.Head) (*draft, error) {
			if c.ignoresFile(current, fileDigest) { // A follower's file comes while the leader takes calls.
				return nil, errAppliedMeanwhile
			}
			d, err := c.draftApply(current, config, prune)
			if err != nil {
				return nil, err
			}
			d.plan.Patient = current.Config == nil // On a first start, the backends may well be starting too.
			d.Warnings = append(d.Warnings, warningLines(warnings)...)
			c.rememberFile(&d.next.ConfigSource, fileDigest)
			return d, nil
		},
	})

	problem, isProblem := errors.AsType[*api.Problem](err)
	frozen := isProblem && problem.Code == api.Frozen
	if frozen || errors.Is(err, errAppliedMeanwhile) {
		c.log.Warn("the config file has changed, and was not applied", "file", file.Name, "error", err)
		return nil
	}
	return err
}

func (c *Configs) ignoresFile(current *head.Head, fileDigest string) bool {
	outdated := c.replicated && slices.Contains(current.EarlierFiles, fileDigest)
	return current.ViaAPI || current.FileDigest == fileDigest || outdated
}

func (c *Configs) rememberFile(source *head.ConfigSource, fileDigest string) {
	if c.replicated && source.FileDigest != "" {
		files := append([]string{source.FileDigest}, source.EarlierFiles...)
		source.EarlierFiles = files[:min(len(files), maxEarlierFiles)]
	}
	source.FileDigest = fileDigest
}

func (c *Configs) parseAtStart(file api.File) (config *spec.Config, warnings spec.Problems, err error) {
	config, warnings, err = c.parse(file)
	logWarnings(c.log, "the config file has a warning", warnings)
	return config, warnings, err
}

func (c *Configs) warnIfDifferent(file api.File) {
	var diff api.ConfigDiff
	config, warnings, err := c.parseAtStart(file)
	if err == nil {
		diff, err = c.compare(config, warnings)
	}

	if err != nil || diff.Changed {
		c.log.Warn(`the config in force stands, and the file differs from it or is not usable; "controlplane apply" applies the file`,
			"file", file.Name, "changes", firstLines(diff.Changes), "error", err)
	}
}
