// Package head is the server's whole state at one revision: the config, the traffic, the open
// rollouts and the resources that were built from them. Only the writer in package control makes
// a new head. Everything else reads one, and needs no lock for that.
package head

import (
	"maps"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

// maxRecentSets is how far behind a proxy's admin may be, and still prove a release.
const maxRecentSets = 16

// Record is the part of a head that is stored under one key.
type Record struct {
	Generation uint64                  `json:"generation"`
	Traffic    map[string]spec.Traffic `json:"traffic"`
	Ledger     snapshot.Ledger         `json:"ledger"`
	// ProbeToken makes a request a probe. The older key probe_token is not read, because backends have seen its value.
	ProbeToken string `json:"probe_secret"`
	// ConfigIn is the generation that last changed the config.
	ConfigIn uint64 `json:"config_in"`
	ConfigSource
	Freeze *api.Freeze `json:"freeze,omitempty"`
	// Challenges holds the answers that a CA is about to ask for, by host.
	Challenges map[string]snapshot.Challenge `json:"challenges,omitempty"`
	// LiveBuilds is read with [Head.LiveRevisions].
	LiveBuilds map[string]LiveBuild `json:"live_builds,omitempty"`

	// See [snapshot.Ownership] for these two.
	StoreMark     string   `json:"store_mark,omitempty"`
	AdoptedStores []string `json:"adopted_stores,omitempty"`
}

// ConfigSource says where the config in force came from.
type ConfigSource struct {
	// FileDigest is the digest of the last file that "serve --config" applied.
	FileDigest string `json:"file_digest,omitempty"`
	// EarlierFiles are the digests from before. A replica that still has such a file must not bring it back.
	EarlierFiles []string `json:"earlier_files,omitempty"`
	// ViaAPI is true once a config was applied through the API. From then on no start file counts.
	ViaAPI bool `json:"via_api,omitempty"`
}

// Head never changes once it is published. To make the next one, start from [Head.Copy].
type Head struct {
	Record
	Revision store.Revision
	// Unstored is true while the versions of the endpoints are served, though their commit has failed.
	Unstored bool
	Config   *spec.Config // Nil in an empty store.
	// MinGeneration is the lowest generation that a new release may have. A restore sets it.
	MinGeneration uint64
	Secrets       map[spec.Files]spec.PEM
	Rollouts      map[string]*rollout.Rollout // The open ones, by service.
	// Maintenance has a key of its own in the store, so that its pages are written only when it changes.
	Maintenance *spec.Maintenance

	Pools         map[string]*spec.Pool // The discovered endpoints, by cluster.
	PoolsRevision uint64                // The catalog's revision when Pools was read.

	Set        *snapshot.Set
	RecentSets []*snapshot.Set // Newest first, starting with Set.
	versions   map[string]map[snapshot.Type]string
}

// Copy returns a head that shares its maps with this one. Replace a map; never edit one.
func (h *Head) Copy() *Head { return new(*h) }

// State returns the desired state.
func (h *Head) State() spec.State {
	return spec.State{Config: h.Config, Traffic: h.Traffic, Maintenance: h.Maintenance}
}

// Version names the newest release.
func (h *Head) Version() string { return release.Version(h.Generation) }

// NextGeneration returns the generation of the next release.
func (h *Head) NextGeneration() uint64 { return max(h.Generation+1, h.MinGeneration) }

// Build replaces the resources of a head that is not yet published. It fills in the parts of the input that the head holds.
func (h *Head) Build(in snapshot.Input) error {
	in.State = h.State()
	in.Generation = h.Generation
	in.ProbeToken = h.ProbeToken
	in.Secrets = h.Secrets
	in.Challenges = h.Challenges
	in.Pools = h.Pools
	in.Ownership = snapshot.Ownership{Mark: h.StoreMark, HoldsOthers: !h.Config.Proxies.Adopts(), Adopted: h.AdoptedStores}

	set, err := snapshot.Build(in, h.Set)
	if err != nil {
		return err
	}
	h.useSet(set, h.RecentSets[:min(len(h.RecentSets), maxRecentSets-1)])
	return nil
}

// SetPools replaces the endpoints of a head that is built and not yet published.
func (h *Head) SetPools(pools map[string]*spec.Pool, revision uint64) {
	h.Pools = pools
	h.PoolsRevision = revision
	if set := h.Set.Refresh(pools); set != h.Set {
		// The new set takes the place of the old one, so that churn pushes no release out of RecentSets.
		h.useSet(set, h.RecentSets[1:])
	}
}

func (h *Head) useSet(set *snapshot.Set, earlier []*snapshot.Set) {
	h.Set = set
	h.RecentSets = append([]*snapshot.Set{set}, earlier...)
	h.Ledger = set.Ledger()
	h.versions = map[string]map[snapshot.Type]string{}
	for name, view := range set.Views {
		h.versions[name] = view.Versions()
	}
}

// VersionsOf returns the version of each type that the proxies of a view should hold.
func (h *Head) VersionsOf(view string) map[snapshot.Type]string {
	return h.versions[h.Set.Resolve(view)]
}

// SameVersions reports whether two heads serve the same version of every type.
func (h *Head) SameVersions(other *Head) bool {
	return maps.EqualFunc(h.Ledger, other.Ledger, func(a, b *snapshot.View) bool {
		return maps.EqualFunc(a.Types, b.Types, func(a, b *snapshot.Resources) bool { return a.Version == b.Version })
	})
}

// SameEndpointGenerations reports whether the endpoints of two heads last changed in the same generation.
func (h *Head) SameEndpointGenerations(other *Head) bool {
	return maps.EqualFunc(h.Ledger, other.Ledger, func(a, b *snapshot.View) bool {
		return a.Types[snapshot.EDS].Version.Generation == b.Types[snapshot.EDS].Version.Generation
	})
}

// Cluster returns Envoy's name for a backend.
func (h *Head) Cluster(service, backend string) string {
	return h.Config.Services[service].Backends[backend].Cluster
}

// Clusters returns Envoy's names for some backends of a service, in the same order.
func (h *Head) Clusters(service string, backends ...string) []string {
	clusters := make([]string, len(backends))
	for i, backend := range backends {
		clusters[i] = h.Cluster(service, backend)
	}
	return clusters
}

// HasUsers is [Head.HasTraffic], but copies do not count.
func (h *Head) HasUsers(service, backend string) bool {
	return h.HasTraffic(service, backend) && !h.Traffic[service].HasOnlyCopies(backend)
}

// HasTraffic reports whether users' requests, or copies of them, reach a backend in any proxy group.
func (h *Head) HasTraffic(service, backend string) bool {
	traffic := h.Traffic[service]
	return traffic.Weights[backend] > 0 || traffic.Canary() == backend
}
