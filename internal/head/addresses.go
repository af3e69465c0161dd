package head

import (
	"slices"
	"strings"

	"example.com/controlplane/internal/spec"
)

// In this file an address is IP:port. One that ends in the colon stands for every port of its IP.

func matches(endpoint, address string) bool {
	anyPort := strings.HasSuffix(address, ":")
	return endpoint == address || (anyPort && strings.HasPrefix(endpoint, address))
}

// ClusterHas reports whether an address is among the endpoints of a cluster of the config.
func (h *Head) ClusterHas(cluster, address string) bool {
	pool := h.Pools[cluster]
	if pool == nil {
		return false
	}
	i, _ := slices.BinarySearchFunc(pool.Endpoints, address, func(e spec.Endpoint, address string) int {
		return strings.Compare(e.Address, address)
	})
	return i < len(pool.Endpoints) && matches(pool.Endpoints[i].Address, address)
}

// RetiredClusterHas reports whether a retired cluster, which keeps its last endpoints, has an address.
func (h *Head) RetiredClusterHas(address string) bool {
	isAddress := func(endpoint string) bool { return matches(endpoint, address) }
	for _, view := range h.Set.Views {
		for _, retired := range view.Retired {
			for _, endpoints := range retired.Endpoints {
				if slices.ContainsFunc(strings.Fields(endpoints.Stamp), isAddress) {
					return true
				}
			}
		}
	}
	return false
}
