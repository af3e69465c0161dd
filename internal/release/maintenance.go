package release

import (
	"maps"
	"slices"
	"strings"
)

// DescribeMaintenance says what the release does to maintenance, like "on for api, web". It is empty for other releases.
func (r Release) DescribeMaintenance() string {
	byState := map[bool][]string{}
	for _, service := range slices.Sorted(maps.Keys(r.Maintenance)) {
		on := r.Maintenance[service]
		byState[on] = append(byState[on], service)
	}

	var parts []string
	if services := byState[true]; len(services) > 0 {
		parts = append(parts, "on for "+strings.Join(services, ", "))
	}
	if services := byState[false]; len(services) > 0 {
		parts = append(parts, "off for "+strings.Join(services, ", "))
	}
	if r.Kind == Rollback && len(parts) > 0 {
		return "(maintenance " + strings.Join(parts, "; ") + ")"
	}
	return strings.Join(parts, "; ")
}
