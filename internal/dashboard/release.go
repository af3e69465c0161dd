package dashboard

import (
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

type releaseData struct {
	Release  release.Release
	Progress release.Progress
	Plot     *plot
	Undoable bool
}

func releasePage(v visit) (page, error) {
	r, err := v.client.Release(v.Context(), v.PathValue("name"), api.GetRelease{})
	if err != nil {
		return page{}, err
	}
	progress, err := v.client.Progress(v.Context(), r.ID)
	if err != nil {
		return page{}, err
	}

	data := releaseData{Release: r, Progress: progress, Plot: convergencePlot(r, progress), Undoable: isUndoable(v, r)}
	return page{Template: "release", Title: "Release " + r.Version, Section: "Releases", Live: true, Data: data}, nil
}

// isUndoable reports whether the page should offer to roll a release back.
func isUndoable(v visit, r release.Release) bool {
	if r.Service != "" && r.Kind != release.Rollback {
		service, err := v.client.Service(v.Context(), r.Service) // The service may have been removed.
		return err == nil && service.MovedIn == r.Version
	}

	alreadyUndone := r.Recovery != nil && r.Recovery.Version != ""
	return r.Kind == release.Apply && r.Generation > 1 && !alreadyUndone
}
