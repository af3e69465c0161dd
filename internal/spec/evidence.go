package spec

import (
	"crypto/sha256"
	"fmt"
	"time"
)

// The marks that are built into Envoy's config, so that evidence can be read back from it.
const (
	// ProbeHeader carries the secret that makes a request a probe.
	ProbeHeader = "x-controlplane-probe"
	// TrialHeader names a service. It sends a probe to the cluster that the probe names, wherever users are sent.
	TrialHeader = "x-controlplane-trial"
	// A probe names the cluster and the instance that it is for, and the reply names those that the proxy chose.
	ClusterHeader  = "x-controlplane-cluster"
	InstanceHeader = "x-controlplane-instance"
	// The reply also names the proxy, and gives Envoy's response code details.
	NodeHeader    = "x-controlplane-node"
	DetailsHeader = "x-controlplane-details"
	// CheckerHeader is in the reply to a probe whose forward_auth checker gave no answer.
	CheckerHeader = "x-controlplane-checker"
	// A request for PingHost with the [PingToken] is answered by the proxy itself, with the stamp of its route table in TableHeader.
	PingHost    = "controlplane-ping.invalid"
	TableHeader = "x-controlplane-table"
	// ProbeStatName is the name under which Envoy counts the probes a second time, within their cluster's stats.
	ProbeStatName = "controlplane_probe"
	// ProbeTimeout is when Envoy itself answers a probe that its backend has not.
	ProbeTimeout = 5 * time.Second

	// Unlimited replaces Envoy's default circuit breakers. With the defaults, 1,024 open WebSockets block every
	// further request, and a fourth concurrent retry fails. Unlimited minus remaining_retries is the number of retries in progress.
	Unlimited = 1_000_000_000

	// StampNamespace is the key, in a resource's filter_metadata, under which
	// "digest" holds a digest of the rest of the resource.
	StampNamespace = "controlplane"
)

// PEM is the content of [Files]. Key is empty for a CA bundle, and a plain file has only Plain.
type PEM struct {
	Cert  []byte `json:"cert"`
	Key   []byte `json:"key,omitempty"`
	Plain []byte `json:"plain,omitempty"`
	// StandIn marks a self-signed certificate, which is served until a CA has issued one.
	StandIn bool `json:"stand_in,omitempty"`
}

// PingToken returns what a ping sends in place of the probes' secret. A ping may go to an address that its proxy has given up.
func PingToken(secret string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte("ping "+secret)))
}
