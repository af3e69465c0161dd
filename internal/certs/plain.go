package certs

import (
	"bytes"
	"fmt"

	"example.com/controlplane/internal/spec"
)

// loadPlain reads a file that a policy names, and checks it by the rules of its kind.
func (d Dir) loadPlain(file spec.PlainFile) (spec.PEM, error) {
	rules := file.Kind.Rules()
	content, err := d.readUpTo(file.Path, rules.MaxSize)
	if err != nil {
		return spec.PEM{}, err
	}
	if bytes.Contains(content, []byte("PRIVATE KEY-----")) { // Keys lie in the same folder, and anyone can fetch a page.
		return spec.PEM{}, fmt.Errorf("%s holds a private key", file.Path)
	}

	if rules.Check != nil {
		if content, err = rules.Check(content); err != nil {
			return spec.PEM{}, fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	return spec.PEM{Plain: content}, nil
}
