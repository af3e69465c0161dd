package history

import (
	"errors"
	"slices"
	"time"

	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

// Origin is what undoing a release, or deleting it, needs.
type Origin struct {
	// Delta is what the release changed in the config. It is nil if the release only moved traffic.
	Delta *spec.Delta `json:"delta,omitempty"`
	// Fallback is what an automatic rollback undoes instead, if Delta builds on applies that were not proven.
	Fallback *spec.Delta `json:"fallback,omitempty"`
	// Probed names, in order, the services that the evidence for Delta is about. Older versions did not store it.
	Probed []string `json:"probed,omitempty"`
	// Maintenance is what the services had before, if the release changed their maintenance.
	Maintenance *spec.Maintenance `json:"maintenance,omitempty"`
	// RequestKey is the store's key of the release's [Request], if it has one.
	RequestKey string `json:"request_key,omitempty"`
}

// Request is what an idempotency key was used for.
type Request struct {
	KeyDigest  string `json:"-"`
	Generation uint64 `json:"generation"`
	Intent     string `json:"intent"`
}

// DrainResult is how the last drain of the backends that a release left ended.
type DrainResult struct {
	At   *time.Time `json:"at,omitempty"`   // Nil if it was not drained.
	Hint string     `json:"hint,omitempty"` // Why not.
}

// AddTo adds the stage to a release.
func (d DrainResult) AddTo(r *release.Release) {
	step := release.Step{Stage: release.Drained, State: release.StepPassed, At: d.At}
	r.FirstMissing = nil
	r.Hint = d.Hint
	if d.At == nil {
		step.State = release.StepPending
		r.FirstMissing = new(release.Drained)
	}
	r.Stages = append(slices.Clip(r.Stages[:len(release.Chain)]), step)
}

func addNewRelease(batch store.Batch, r NewRelease) {
	generation := r.Release.Generation
	if r.Request != nil {
		r.Origin.RequestKey = requestPrefix + r.Request.KeyDigest
		batch[r.Origin.RequestKey] = r.Request
	}
	addReceipt(batch, r.Receipt)
	batch[idPrefix+r.Release.ID] = generation
	addOrigin(batch, generation, r.Origin)
}

// Release returns a release as it is stored, with its drain and the state of its rollback.
func (h *History) Release(generation uint64) (release.Release, error) {
	r, err := h.summary(generation)
	if err != nil {
		return r, err
	}

	var drain *DrainResult
	if err := h.getIfPresent(key(drainPrefix, generation), &drain); err != nil {
		return r, err
	}
	if drain != nil {
		drain.AddTo(&r)
	}

	if r.Recovery == nil || r.Recovery.Version == "" {
		return r, nil
	}
	rollbackGeneration, _ := release.ParseVersion(r.Recovery.Version)
	rollback, err := h.summary(rollbackGeneration)
	if errors.Is(err, ErrNotFound) {
		return r, nil // The rollback was pruned.
	}
	if err == nil {
		r.Recovery = release.RecoveryBy(rollback)
	}
	return r, err
}

func (h *History) summary(generation uint64) (release.Release, error) {
	var r release.Release
	err := h.store.Get(key(releasePrefix, generation), &r)
	if len(r.Moves) == 0 && r.Service != "" {
		// Earlier releases stored only these two fields.
		r.Moves = []release.Move{{Service: r.Service, To: r.Backend}}
	}
	return r, err
}

// GenerationOf returns the generation of the release that has an id.
func (h *History) GenerationOf(id string) (uint64, error) {
	var generation uint64
	err := h.store.Get(idPrefix+id, &generation)
	return generation, err
}

// Rows returns each proxy's evidence for a release, in order of id.
func (h *History) Rows(generation uint64) (release.Rows, error) {
	var rows release.Rows
	err := h.getIfPresent(key(rowsPrefix, generation), &rows)
	return rows, err
}

// Request returns what an idempotency key was used for.
func (h *History) Request(keyDigest string) (Request, error) {
	request := Request{KeyDigest: keyDigest}
	err := h.store.Get(requestPrefix+keyDigest, &request)
	return request, err
}

// SaveDrainResult keeps the result of a wait for a drain with its release.
func (h *History) SaveDrainResult(generation uint64, result DrainResult) error {
	return h.put(store.Batch{key(drainPrefix, generation): result})
}
