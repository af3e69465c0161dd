package verify

import (
	"context"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/controlplane/internal/spec"
)

// Dump is what an Envoy holds, by type ("cds", "eds", "lds", "rds") and name.
type Dump map[string]map[string]Held

// Held is one resource in an Envoy. Active and Warming are the stamps of its two possible copies, or nil
// if there is no such copy. A stamp is the digest that the server put into the resource's metadata.
type Held struct {
	Active, Warming *string
	Draining        bool
	Rejection       string
	Static          *StaticListener // If it is set, nothing else is.
}

// State compares the resource with the desired one, which has the stamp want.
func (h Held) State(want string) State {
	switch {
	case h.Active != nil && *h.Active == want:
		return Active
	case h.Warming != nil && *h.Warming == want:
		return Warming
	case h.Rejection != "":
		return Rejected
	case h.Active != nil || h.Warming != nil:
		return Outdated
	case h.Draining:
		return Draining
	}
	return Missing
}

// State is how a resource in an Envoy compares with the desired one.
type State string

// The states. Only Active serves the desired content.
const (
	Active     State = "active"
	Warming    State = "warming"
	Rejected   State = "rejected"
	Outdated   State = "outdated"
	Draining   State = "draining"
	Missing    State = "missing"
	Unexpected State = "unexpected" // Active, and not desired.
)

// Wanted holds the types to read, each with the names that matter. No names means all of them.
// A dump may have more names than were wanted.
type Wanted map[string][]string

// AllOf wants every resource of some types.
func AllOf(types ...string) Wanted {
	wanted := Wanted{}
	for _, t := range types {
		wanted[t] = nil
	}
	return wanted
}

// ReadAdmin fetches resources from the admin at origin, which must be the node's own.
// Where Envoy can trim its dump, ReadAdmin asks for only the names and the stamps.
func ReadAdmin(ctx context.Context, origin, node string, wanted Wanted) (Dump, error) {
	dump := Dump{}
	err := withAdmin(ctx, origin, node, func(a admin) error {
		for _, t := range slices.Sorted(maps.Keys(wanted)) {
			dump[t] = map[string]Held{}
			if err := a.readType(t, wanted[t], dump[t]); err != nil {
				return err
			}
		}
		return nil
	})
	return dump, err
}

func (a admin) readType(t string, names []string, into map[string]Held) error {
	toRead := sections[t]
	if a.hasStaticListeners {
		names = nil // A static listener may refer to any resource.
		if t == "lds" {
			toRead = append(slices.Clone(toRead), staticListeners)
		}
	}

	for _, section := range toRead {
		entries, err := a.dump(section.query, regexOf(names))
		if err != nil {
			return err
		}
		for _, e := range entries {
			section.read(e, into)
		}
	}
	return nil
}

// maxRegexLength keeps a regex under Envoy's default limit for the size of its program, which is 100.
const maxRegexLength = 70

// regexOf returns a regex that matches the names, or "" if that would be too long.
func regexOf(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}

	pattern := strings.Join(quoted, "|")
	if len(pattern) > maxRegexLength {
		return ""
	}
	return pattern
}

// section is one query of the config dump, and the function that reads each entry of the reply.
type section struct {
	query string
	read  func(entry, map[string]Held)
}

// sections lists, by type, the parts of the config dump that have resources of that type.
var sections = map[string][]section{
	"rds": {{"resource=dynamic_route_configs&mask=route_config.name,route_config.metadata", readRoutes}},
	"lds": {{"resource=dynamic_listeners", readListener}},
	"cds": {
		{"resource=dynamic_active_clusters&mask=cluster.name,cluster.metadata", readActiveCluster},
		{"resource=dynamic_warming_clusters&mask=cluster.name,cluster.metadata", readWarmingCluster},
	},
	"eds": {{"include_eds&resource=dynamic_endpoint_configs", readEndpoints}},
}

var staticListeners = section{"resource=static_listeners", readStaticListener}

func readRoutes(e entry, held map[string]Held) {
	held[e.RouteConfig.Name] = Held{Active: new(e.RouteConfig.stamp())}
}

func readListener(e entry, held map[string]Held) {
	held[e.Name] = Held{Active: e.Active.stamp(), Warming: e.Warming.stamp(), Draining: e.Draining != nil, Rejection: e.Error.Details}
}

func readActiveCluster(e entry, held map[string]Held) {
	held[e.Cluster.Name] = Held{Active: new(e.Cluster.stamp())}
}

func readWarmingCluster(e entry, held map[string]Held) {
	held[e.Cluster.Name] = Held{Active: held[e.Cluster.Name].Active, Warming: new(e.Cluster.stamp())}
}

// readEndpoints uses the sorted addresses as the stamp. Envoy rebuilds this section from its live hosts, so nothing else can be compared.
func readEndpoints(e entry, held map[string]Held) {
	var addresses []string
	for _, locality := range e.Endpoints.Endpoints {
		for _, host := range locality.Hosts {
			socket := host.Endpoint.Address.Socket
			addresses = append(addresses, net.JoinHostPort(socket.Address, strconv.Itoa(socket.Port)))
		}
	}
	slices.Sort(addresses)
	held[e.Endpoints.Cluster] = Held{Active: new(strings.Join(addresses, " "))}
}

// entry is any item of a dump. It is decoded loosely, as protojson would refuse
// the extensions that this program does not know.
type entry struct {
	Bootstrap struct {
		Node            struct{ ID string }
		StaticResources struct{ Listeners []struct{} } `json:"static_resources"`
	}
	Cluster     stamped
	RouteConfig stamped `json:"route_config"`
	Endpoints   struct {
		Cluster   string `json:"cluster_name"`
		Endpoints []struct {
			Hosts []struct {
				Endpoint struct {
					Address struct {
						Socket struct {
							Address string
							Port    int `json:"port_value"`
						} `json:"socket_address"`
					}
				}
			} `json:"lb_endpoints"`
		}
	} `json:"endpoint_config"`

	Listener Object // A static one.

	Name     string
	Active   *listenerState           `json:"active_state"`
	Warming  *listenerState           `json:"warming_state"`
	Draining *listenerState           `json:"draining_state"`
	Error    struct{ Details string } `json:"error_state"`
}

type listenerState struct{ Listener stamped }

// stamped is a cluster, a route table, a listener or a filter chain.
type stamped struct {
	Name     string
	Metadata struct {
		Filters map[string]map[string]any `json:"filter_metadata"`
	}
	Chains []stamped `json:"filter_chains"`
}

func (s stamped) stamp() string {
	stamp, _ := s.Metadata.Filters[spec.StampNamespace]["digest"].(string)
	for _, chain := range s.Chains {
		if own := chain.stamp(); own != "" {
			stamp += " " + own
		}
	}
	return stamp
}

func (l *listenerState) stamp() *string {
	if l == nil {
		return nil
	}
	return new(l.Listener.stamp())
}
