package dashboard

import (
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/rollout"
)

type rolloutData struct {
	Rollout rollout.Rollout
	Plots   []*plot
}

func rolloutPage(v visit) (page, error) {
	r, err := v.client.Rollout(v.Context(), v.PathValue("name"), api.GetRollout{})
	if err != nil {
		return page{}, err
	}
	series, err := v.client.Series(v.Context(), r.ID)
	if err != nil {
		return page{}, err
	}

	title := r.Service + ": " + r.From + " to " + r.Backend
	data := rolloutData{Rollout: r, Plots: rolloutPlots(r, series)}
	return page{Template: "rollout", Title: title, Section: "Rollouts", Live: true, Data: data}, nil
}
