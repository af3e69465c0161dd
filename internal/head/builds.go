package head

import (
	"maps"
	"slices"
)

// LiveBuild is what a backend's instances reported while users last reached it.
type LiveBuild struct {
	Header    string   `json:"header"`    // The revision header of that time.
	Revisions []string `json:"revisions"` // In order. A backend has several in the middle of a deploy.
}

func liveBuildKey(service, backend string) string { return service + "/" + backend }

// LiveRevisions returns what a backend reported while users last reached it, or nil if that is not known.
func (h *Head) LiveRevisions(service, backend string) []string {
	build := h.LiveBuilds[liveBuildKey(service, backend)]
	if build.Header != h.Config.Services[service].RevisionHeader() {
		return nil
	}
	return build.Revisions
}

// SetLiveRevisions sets them in a head that is not yet published, and reports whether that changed any. Nil means unknown.
func (h *Head) SetLiveRevisions(service, backend string, revisions []string) bool {
	if slices.Equal(h.LiveRevisions(service, backend), revisions) {
		return false
	}

	builds := map[string]LiveBuild{}
	maps.Copy(builds, h.LiveBuilds)
	key := liveBuildKey(service, backend)
	delete(builds, key)
	if len(revisions) > 0 {
		builds[key] = LiveBuild{Header: h.Config.Services[service].RevisionHeader(), Revisions: revisions}
	}
	h.LiveBuilds = builds
	return true
}

// DropOutdatedBuilds forgets, in a head that is not yet published, the builds whose backend or header the config no longer has.
func (h *Head) DropOutdatedBuilds() {
	if len(h.LiveBuilds) == 0 {
		return
	}
	kept := map[string]LiveBuild{}
	for name, service := range h.Config.Services {
		for backend := range service.Backends {
			if key := liveBuildKey(name, backend); h.LiveRevisions(name, backend) != nil {
				kept[key] = h.LiveBuilds[key]
			}
		}
	}
	h.LiveBuilds = kept
}
