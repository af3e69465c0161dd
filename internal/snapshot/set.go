// Package snapshot turns the desired state into xDS resources and their
// versions. It is pure: the same input gives the same bytes, on any server.
package snapshot

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sort"
	"strings"

	"example.com/controlplane/internal/spec"
)

// Type is a kind of xDS resource, by its short name.
type Type = string

// The types.
const (
	CDS Type = "cds"
	EDS Type = "eds"
	LDS Type = "lds"
	RDS Type = "rds"
	SDS Type = "sds"
)

// Types lists every type.
var Types = []Type{CDS, EDS, LDS, RDS, SDS}

// Set is all that is served at one moment. Nothing in it changes once it is built.
type Set struct {
	Generation uint64
	// Sequence orders the sets of one process, since endpoints change within a generation.
	Sequence uint64
	// Views has a view for [spec.AnyGroup], and for each group that a config or a wave names,
	// or named while the group had proxies. Each of those has a second view for its gRPC clients.
	Views map[string]*View
	// Ownership says which proxies may be sent the set.
	Ownership Ownership

	config *spec.Config
	parts  *parts // Nil if the set was not built in this process.
	pools  map[string]*spec.Pool
}

// Resolve returns the name of the view that is served under a name, which is a group's or its clients'.
func (s *Set) Resolve(name string) string {
	switch {
	case s.Views[name] != nil:
		return name
	case strings.HasPrefix(name, ClientPrefix):
		return ClientPrefix + spec.AnyGroup
	}
	return spec.AnyGroup
}

// View returns what is served under a name. It is empty if the set has nothing for that.
func (s *Set) View(name string) *View { return cmp.Or(s.Views[s.Resolve(name)], emptyView) }

// Groups returns the groups that have views of their own, in order. [spec.AnyGroup] is not among them.
func (s *Set) Groups() []string {
	return slices.DeleteFunc(spec.Names(s.Views), func(name string) bool {
		return name == spec.AnyGroup || strings.HasPrefix(name, ClientPrefix)
	})
}

// Digest covers every version and every byte of a set, read anew.
func (s *Set) Digest() string {
	var contents [][]byte
	for _, name := range spec.Names(s.Views) {
		for _, t := range Types {
			resources := s.Views[name].Types[t]
			contents = append(contents, []byte(name+" "+resources.Version.String()))
			for _, item := range resources.Items {
				contents = append(contents, item.Encoded)
			}
		}
	}
	return digest(contents...)
}

var emptyView = &View{Types: map[Type]*Resources{CDS: {}, EDS: {}, LDS: {}, RDS: {}, SDS: {}}}

// View is what the proxies of one group are served.
type View struct {
	Types   map[Type]*Resources `json:"types"`
	Retired []Retired           `json:"retired,omitempty"`
}

// Resources are all of one type in a view, in order of name.
type Resources struct {
	Version Version    `json:"version"`
	Items   []Resource `json:"items,omitempty"`
	// Sequence is that of the set in which the version last changed.
	Sequence uint64 `json:"-"`
}

// Find returns a resource by name.
func (r *Resources) Find(name string) (Resource, bool) {
	// slices.BinarySearchFunc would copy a whole resource for each comparison.
	i, ok := sort.Find(len(r.Items), func(i int) int { return strings.Compare(name, r.Items[i].Name) })
	if !ok {
		return Resource{}, false
	}
	return r.Items[i], true
}

// Resource is one xDS resource, encoded once for every proxy.
type Resource struct {
	Name    string `json:"name"`
	Encoded []byte `json:"encoded"`
	// Stamp identifies this content in Envoy's admin: the digests in the
	// metadata, or for endpoints their addresses.
	Stamp string `json:"stamp,omitempty"`
	// Uses names a listener's route table, a route table's clusters, or a cluster's endpoints.
	Uses []string `json:"uses,omitempty"`
	// Services names the services in a route table.
	Services []string `json:"-"`
	// ProbesChoose is true for a cluster in which a probe can name its instance.
	ProbesChoose bool `json:"-"`
	// Provisional is true for endpoints whose source has not given its full list, and for a stand-in certificate.
	// A returning proxy keeps what it has instead.
	Provisional bool `json:"provisional,omitempty"`

	pool    *spec.Pool
	service string // See [builder.memoized].
}

// Discovered reports whether these are endpoints that can change without a release.
func (r Resource) Discovered() bool { return r.pool != nil }

// Version names one content of one type. With the digest, a version never names two contents,
// even when a generation's number is used again after the database was lost.
type Version struct {
	Generation uint64 `json:"generation"`
	Digest     string `json:"digest"`
}

func (v Version) String() string { return fmt.Sprintf("v%d-%s", v.Generation, v.Digest) }

// DigestOf returns the digest in the text of a version, or "".
func DigestOf(version string) string {
	_, digest, _ := strings.Cut(version, "-")
	return digest
}

// Subscribed reports whether a proxy with this view asks for the type.
func (v *View) Subscribed(t Type) bool { return t == CDS || t == LDS || len(v.Types[t].Items) > 0 }

// Versions returns the version of each type that the view's proxies ask for.
func (v *View) Versions() map[Type]string {
	versions := map[Type]string{}
	for t, resources := range v.Types {
		if v.Subscribed(t) {
			versions[t] = resources.Version.String()
		}
	}
	return versions
}

// TablesOf names the route tables that hold any of the services, which must be sorted.
func (v *View) TablesOf(services []string) []string {
	isWanted := func(service string) bool {
		_, found := slices.BinarySearch(services, service)
		return found
	}

	var names []string
	for _, table := range v.Types[RDS].Items {
		if slices.ContainsFunc(table.Services, isWanted) {
			names = append(names, table.Name)
		}
	}
	return names
}

// Ledger is the part of a set that cannot be built again from the desired
// state, and so is stored: the versions and the retired clusters. It holds no secret.
type Ledger map[string]*View

// Ledger returns what must be stored for [Resume].
func (s *Set) Ledger() Ledger {
	ledger := Ledger{}
	for group, view := range s.Views {
		ledger[group] = &View{Types: map[Type]*Resources{}, Retired: view.Retired}
		for t, resources := range view.Types {
			ledger[group].Types[t] = &Resources{Version: resources.Version}
		}
	}
	return ledger
}

// Resume returns the set to build on after a start. The ledger is nil for a new store.
func Resume(ledger Ledger) *Set {
	if len(ledger) == 0 {
		ledger = Ledger{spec.AnyGroup: emptyView}
	}
	return &Set{Views: ledger}
}

// versioned sorts the items and gives them a version. Unchanged content keeps the previous version, unless advance is set.
func (b *builder) versioned(items []Resource, previous *Resources, generation, sequence uint64, advance bool) *Resources {
	slices.SortFunc(items, func(a, b Resource) int { return strings.Compare(a.Name, b.Name) })

	contents := make([][]byte, 0, len(items))
	for _, item := range items {
		contents = append(contents, item.Encoded)
		if item.Provisional {
			// This changes the digest, so that the same endpoints are sent again once they are complete.
			contents = append(contents, nil)
		}
	}

	version := Version{Generation: generation, Digest: digest(contents...) + b.Ownership.Mark}
	if version.Digest == previous.Version.Digest && !advance {
		return &Resources{Version: previous.Version, Items: items, Sequence: previous.Sequence}
	}
	return &Resources{Version: version, Items: items, Sequence: sequence}
}

func digest(contents ...[]byte) string {
	hash := sha256.New()
	for _, content := range contents {
		fmt.Fprintf(hash, "%d:", len(content))
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
