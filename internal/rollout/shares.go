package rollout

import (
	"fmt"
	"strings"

	"example.com/controlplane/internal/spec"
)

// Shares is the weights of a rollout's service, wave by wave.
type Shares struct {
	Release   string      `json:"release" doc:"The release that published them."`
	Proven    bool        `json:"proven" doc:"Every proxy is known to have followed that release."`
	Overtaken bool        `json:"overtaken,omitempty" doc:"That release is not the rollout's own, and has its own proof. Then proven is false."`
	Waves     []WaveShare `json:"waves" doc:"In the order of the waves. A rollout without waves has one entry."`
}

// WaveShare is the weights on the proxies of one wave.
type WaveShare struct {
	Wave    string       `json:"wave,omitempty"`
	Weights spec.Weights `json:"weights"`
}

// String gives the weights in words, like "blue 90%, green 10%".
func (w WaveShare) String() string {
	var parts []string
	for _, backend := range spec.Names(w.Weights) {
		if weight := w.Weights[backend]; weight > 0 {
			parts = append(parts, fmt.Sprintf("%s %d%%", backend, weight))
		}
	}
	return strings.Join(parts, ", ")
}

// WaveName returns a wave's name for people.
func WaveName(wave string) string {
	if wave == spec.AnyGroup {
		return "the remaining groups"
	}
	return wave
}

// wavesOrAll returns the waves. A plan without waves has one with no name.
func (p Plan) wavesOrAll() []string {
	if len(p.Waves) == 0 {
		return []string{""}
	}
	return p.Waves
}

func (p Plan) waveShares(traffic spec.Traffic) []WaveShare {
	var shares []WaveShare
	for _, wave := range p.wavesOrAll() {
		shares = append(shares, WaveShare{Wave: wave, Weights: traffic.In(wave)})
	}
	return shares
}

// waveWeights returns the backend's published share in each wave, or nil if the rollout has no waves.
func (r Rollout) waveWeights() []uint32 {
	if len(r.Waves) == 0 || r.Shares == nil {
		return nil
	}
	var weights []uint32
	for _, share := range r.Shares.Waves {
		weights = append(weights, share.Weights[r.Backend])
	}
	return weights
}
