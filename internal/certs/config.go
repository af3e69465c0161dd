package certs

import (
	"iter"
	"strings"

	"example.com/controlplane/internal/spec"
)

// Check is a [spec.Check] for the files that a config names.
func (d Dir) Check(config *spec.Config) spec.Problems {
	var problems spec.Problems
	for secret, result := range d.loadEach(config) {
		if result.err != nil {
			problems.Addf(secret.Field, "%v", result.err)
		}
	}
	return problems
}

// LoadAll reads the files that a config names. Files that fail for any one of their uses count as failed, and not as loaded.
// So do files that must not replace what is in service; see [CheckRenewal].
func (d Dir) LoadAll(config *spec.Config, inService map[spec.Files]spec.PEM) (loaded map[spec.Files]spec.PEM, failed map[spec.Files]error) {
	loaded = map[spec.Files]spec.PEM{}
	failed = map[spec.Files]error{}
	for secret, result := range d.loadEach(config) {
		if result.err != nil {
			failed[secret.Files] = result.err
		} else {
			loaded[secret.Files] = result.content
		}
	}

	for files, content := range loaded {
		if err := CheckRenewal(files, inService[files], content); err != nil {
			failed[files] = err
		}
	}
	for files := range failed {
		delete(loaded, files)
	}
	return loaded, failed
}

type loadResult struct {
	content spec.PEM
	err     error
}

// loadEach loads every secret of a config. A CA that a thousand services share is read once.
func (d Dir) loadEach(config *spec.Config) iter.Seq2[spec.Secret, loadResult] {
	type cacheKey struct {
		files spec.Files
		hosts string
	}

	return func(yield func(spec.Secret, loadResult) bool) {
		cache := map[cacheKey]loadResult{}
		for _, secret := range config.Secrets() {
			key := cacheKey{files: secret.Files, hosts: strings.Join(secret.Hosts, " ")}
			result, ok := cache[key]
			if !ok {
				result.content, result.err = d.Load(secret)
				cache[key] = result
			}
			if !yield(secret, result) {
				return
			}
		}
	}
}
