package dashboard

import (
	"errors"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

type releaseData struct {
	Release  release.Release
	Progress release.Progress
	Plot     *plot
	Actions  []api.Action
}

func releasePage(v visit) (page, error) {
	r, err := v.client.Release(v.Context(), v.PathValue("name"), api.GetRelease{})
	if err != nil {
		return page{}, err
	}
	progress, progressErr := v.client.Progress(v.Context(), r.ID)
	allowed, actionsErr := v.client.ReleaseActions(v.Context(), r.ID)
	if err := errors.Join(progressErr, actionsErr); err != nil {
		return page{}, err
	}

	data := releaseData{Release: r, Progress: progress, Plot: convergencePlot(r, progress), Actions: allowed.Actions}
	return page{Template: "release", Title: "Release " + r.Version, Section: "Releases", Live: true, Data: data}, nil
}
