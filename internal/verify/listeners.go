package verify

import (
	"strings"

	"github.com/cespare/xxhash/v2"
)

// listenerStats matches the stats that [Sample.routes] reads.
const listenerStats = `\.rds\..*\.version$|^http\..*\.downstream_cx_active$|^listener_manager\.total_.*_draining$` +
	`|^server\.(parent|total)_connections$`

// Routes is what one sample says of an Envoy's listeners and their route tables.
type Routes struct {
	Listeners []Listener
	Draining  bool // Some listener or filter chain has been replaced, and still has time to serve its connections.
}

// Listener is one listener that an Envoy has, active or draining.
type Listener struct {
	Name        string // Its stat prefix.
	Table       string
	Connections int64

	version float64 // The hash of the table's version.
}

// Has reports whether the listener's route table is of this version.
func (l Listener) Has(version string) bool { return l.version == float64(xxhash.Sum64String(version)) }

// Under reports whether the Envoy had this version of a route table, on each listener that uses it.
func (r Routes) Under(table, version string) bool {
	found := false
	for _, listener := range r.Listeners {
		if listener.Table != table {
			continue
		}
		if !listener.Has(version) {
			return false
		}
		found = true
	}
	return found
}

// routes reads the stats named http.LISTENER.rds.TABLE.version.
func (s Sample) routes() Routes {
	draining := s.Values["listener_manager.total_listeners_draining"] + s.Values["listener_manager.total_filter_chains_draining"]
	routes := Routes{Draining: draining > 0}
	for name, hash := range s.Values {
		name, isVersion := strings.CutSuffix(name, ".version")
		if !isVersion {
			continue
		}
		if prefix, table, found := strings.Cut(name, ".rds."); found {
			routes.Listeners = append(routes.Listeners, Listener{
				Name:        strings.TrimPrefix(prefix, "http."),
				Table:       table,
				Connections: int64(s.Values[prefix+".downstream_cx_active"]),
				version:     hash,
			})
		}
	}
	return routes
}
