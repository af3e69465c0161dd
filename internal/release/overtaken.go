package release

import (
	"fmt"
	"maps"
	"slices"
)

// TrafficSubject names a service's traffic among [Plan.Subjects].
func TrafficSubject(service string) string { return "traffic/" + service }

// MaintenanceSubject names a service's maintenance among [Plan.Subjects].
func MaintenanceSubject(service string) string { return "maintenance/" + service }

// Sets reports whether the release sets a service's traffic or its maintenance.
func (r Release) Sets(service string) bool {
	_, setsMaintenance := r.Maintenance[service]
	return setsMaintenance || slices.Contains(r.MovedServices(), service)
}

// noteOvertaken records the services that a later release has set again, while this one is still being proven for others.
// From then on the probes of those services meet the later release.
func (tr *trackedRelease) noteOvertaken(subjects []string, generation uint64) {
	if !tr.Status.Unsettled() || tr.replacedBy != 0 {
		return
	}

	services, subjectOf := tr.MovedServices(), TrafficSubject
	if tr.Maintenance != nil {
		services, subjectOf = slices.Sorted(maps.Keys(tr.Maintenance)), MaintenanceSubject
	}
	for _, service := range services {
		if !slices.Contains(subjects, subjectOf(service)) || slices.Contains(tr.Overtaken, service) {
			continue
		}
		warning := fmt.Sprintf("%s set %s again before this release was proven, so its proof does not cover %[2]s", Version(generation), service)
		tr.Overtaken = append(slices.Clip(tr.Overtaken), service)
		tr.Warnings = append(slices.Clip(tr.Warnings), warning)
		tr.revision++
	}
}
