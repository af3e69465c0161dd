package snapshot

// Retired is a cluster that the config has dropped, but that a proxy's routes
// may still name. It is served as it last was, until no proxy can need it.
type Retired struct {
	Cluster   Resource   `json:"cluster"`
	Endpoints []Resource `json:"endpoints,omitempty"`
	// After gives, by type, the generation from which a proxy has no use for it.
	After map[Type]uint64 `json:"after"`
}

// retire returns the clusters of previous that are no longer wanted, but must still be served.
// The view must have its listeners and routes already.
func (b *builder) retire(group string, wanted []Resource, view, previous *View) []Retired {
	handled := map[string]bool{}
	for _, cluster := range wanted {
		handled[cluster.Name] = true
	}

	// The clusters that were retired earlier stay until they are unused, or wanted again.
	var retired []Retired
	for _, old := range previous.Retired {
		if handled[old.Cluster.Name] {
			continue
		}
		handled[old.Cluster.Name] = true

		unused := b.Unused != nil && b.Unused(group, old)
		if !unused {
			retired = append(retired, old)
		}
	}

	after := map[Type]uint64{}
	if view.Subscribed(RDS) {
		after[RDS] = view.Types[RDS].Version.Generation
	}
	if listeners := view.Types[LDS].Version; listeners != previous.Types[LDS].Version {
		after[LDS] = listeners.Generation // A proxy drops a route table together with its listener.
	}

	for _, cluster := range previous.Types[CDS].Items {
		if handled[cluster.Name] {
			continue
		}
		old := Retired{Cluster: cluster, After: after}
		if endpoints, ok := previous.Types[EDS].Find(cluster.Name); ok {
			endpoints.pool = nil // Discovery no longer updates these endpoints.
			old.Endpoints = []Resource{endpoints}
		}
		retired = append(retired, old)
	}
	return retired
}
