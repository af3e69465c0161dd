package dashboard

import "example.com/controlplane/internal/api"

func rolloutsPage(v visit) (page, error) {
	list, err := v.client.Rollouts(v.Context(), api.ListReleases{Service: v.FormValue("service"), Page: v.paging()})
	if err != nil {
		return page{}, err
	}
	return page{Template: "rollouts", Title: "Rollouts", Section: "Rollouts", Live: true, Data: list}, nil
}
