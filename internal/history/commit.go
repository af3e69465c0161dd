package history

import (
	"errors"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

// MaxRolloutsPerCommit is the most that fit into a [Commit] which holds nothing else but its messages.
const MaxRolloutsPerCommit = (store.MaxBatch - 1) / 2

// Commit is one change of the state. All of it is stored, or none.
type Commit struct {
	// Before is the stored head. After is the head that replaces it, or nil if only rollouts have made progress.
	Before, After *head.Head

	Release  *NewRelease
	Verdict  *release.Receipt // A release that has failed, together with what is done about it.
	Rollouts []rollout.Rollout
	Messages []Message // What receivers are told of all that.
}

// NewRelease is a release as it is first stored.
type NewRelease struct {
	release.Receipt
	Origin  Origin
	Request *Request // Nil if its caller gave no idempotency key.
}

// storedSecret is the last good content of some files. It lets a server that
// starts in the middle of a renewal still serve a whole set.
type storedSecret struct {
	Cert  string         `json:"cert"`
	Key   string         `json:"key"`
	Plain spec.PlainFile `json:"plain,omitzero"`
	ACME  spec.ACMESlot  `json:"acme,omitzero"`
	PEM   spec.PEM       `json:"pem"`
}

// Commit stores a change, unless the head that it came from has been replaced.
// It returns the store's new revision. Its error is a [*CommitError].
func (h *History) Commit(c Commit) (store.Revision, error) {
	batch := store.Batch{}
	if c.Release != nil {
		addNewRelease(batch, *c.Release)
	}
	if c.Verdict != nil {
		// A save that is under way may hold this release as still pending. The verdict must be written after that.
		h.receipts.Lock()
		defer h.receipts.Unlock()
		addReceipt(batch, *c.Verdict)
	}
	for _, r := range c.Rollouts {
		addRollout(batch, r)
	}

	revision := c.Before.Revision
	err := h.writeWithMessages(batch, c.Messages, func(batch store.Batch) (err error) {
		if c.After == nil {
			return h.put(batch)
		}
		addHead(batch, c.Before, c.After)
		revision, err = h.store.Commit(revision, batch)
		return h.countFailure(err)
	})
	if err != nil {
		return revision, &CommitError{err}
	}
	return revision, nil
}

func addHead(batch store.Batch, before, after *head.Head) {
	batch[headKey] = after.Record
	if after.Config != before.Config {
		batch[configKey] = after.Config
	}
	if after.Maintenance != before.Maintenance {
		batch[maintenanceKey] = after.Maintenance
	}
	if !head.SameSecrets(after.Secrets, before.Secrets) {
		secrets := []storedSecret{}
		for files, content := range after.Secrets {
			secrets = append(secrets, storedSecret{Cert: files.Cert, Key: files.Key, Plain: files.Plain, ACME: files.ACME, PEM: content})
		}
		batch[secretsKey] = secrets
	}
}

// Head returns the stored head. It has the versions that were served, but no resources until it is built.
func (h *History) Head() (*head.Head, error) {
	revision, err := h.store.Revision()
	if err != nil {
		return nil, err
	}
	stored := &head.Head{Revision: revision, Secrets: map[spec.Files]spec.PEM{}}

	var secrets []storedSecret
	err = errors.Join(
		h.getIfPresent(headKey, &stored.Record),
		h.getIfPresent(configKey, &stored.Config),
		h.getIfPresent(maintenanceKey, &stored.Maintenance),
		h.getIfPresent(minGenerationKey, &stored.MinGeneration),
		h.getIfPresent(secretsKey, &secrets),
	)
	if err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		stored.Secrets[spec.Files{Cert: secret.Cert, Key: secret.Key, Plain: secret.Plain, ACME: secret.ACME}] = secret.PEM
	}
	stored.Config.Seal()
	stored.Set = snapshot.Resume(stored.Ledger)

	stored.Rollouts, err = h.openRollouts()
	return stored, err
}
