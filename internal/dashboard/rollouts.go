package dashboard

import (
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/rollout"
)

type rolloutsData struct {
	api.Rollouts
	Service string
	IsFirst bool   // No page was asked for.
	Problem string // Why the filter finds nothing.
}

func rolloutsPage(v visit) (page, error) {
	p := api.ListRollouts{Service: strings.TrimSpace(v.FormValue("service")), Previous: v.FormValue("previous"), Page: v.paging()}
	list, err := v.client.Rollouts(v.Context(), p)

	data := rolloutsData{Rollouts: list, Service: p.Service, IsFirst: p.Next == "" && p.Previous == ""}
	if err != nil && problemOf(err).Code == api.UnknownService {
		data.Problem = err.Error()
	} else if err != nil {
		return page{}, err
	}
	return page{Template: "rollouts", Title: "Rollouts", Section: "Rollouts", Live: true, Data: data}, nil
}

// WaveName returns a wave's name for people.
func (rolloutsData) WaveName(wave string) string { return rollout.WaveName(wave) }
