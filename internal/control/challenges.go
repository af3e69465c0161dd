package control

import (
	"maps"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/snapshot"
)

// challenges puts the answers to a CA's challenges into the routes, with no release.
// They are stored, so that a restart in the middle of a validation does not fail it.
type challenges struct{ writer *writer }

func (c challenges) present(host string, answer snapshot.Challenge) error {
	return c.change(func(answers map[string]snapshot.Challenge) { answers[host] = answer })
}

func (c challenges) withdraw(hosts []string) error {
	return c.change(func(answers map[string]snapshot.Challenge) {
		for _, host := range hosts {
			delete(answers, host)
		}
	})
}

func (c challenges) change(edit func(map[string]snapshot.Challenge)) error {
	return c.writer.write(func(current *head.Head) (*change, error) {
		next := current.Copy()
		next.Challenges = map[string]snapshot.Challenge{}
		maps.Copy(next.Challenges, current.Challenges)
		edit(next.Challenges)

		if maps.Equal(next.Challenges, current.Challenges) {
			return nil, nil
		}
		return &change{next: next}, next.Build(snapshot.Input{})
	})
}
