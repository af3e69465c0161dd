package spec

import "time"

// The marks that are built into Envoy's config, so that evidence can be read back from it.
const (
	// ProbeHeader carries the token that makes a request a probe.
	ProbeHeader = "x-controlplane-probe"
	// The reply to a probe names the proxy, the cluster that it chose, and
	// Envoy's response code details. A probe of a split names the cluster that it is for.
	NodeHeader    = "x-controlplane-node"
	ClusterHeader = "x-controlplane-cluster"
	DetailsHeader = "x-controlplane-details"
	// ProbeTimeout is when Envoy itself answers a probe that its backend has not.
	ProbeTimeout = 5 * time.Second

	// Unlimited replaces Envoy's default circuit breakers. With the defaults, 1,024 open WebSockets block every
	// further request, and a fourth concurrent retry fails. Unlimited minus remaining_retries is the number of retries in progress.
	Unlimited = 1_000_000_000

	// StampNamespace is the key, in a resource's filter_metadata, under which
	// "digest" holds a digest of the rest of the resource.
	StampNamespace = "controlplane"
)

// PEM is the content of [Files]. Key is empty for a CA bundle.
type PEM struct {
	Cert []byte `json:"cert"`
	Key  []byte `json:"key,omitempty"`
}
