package dashboard

import (
	"errors"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
)

type overviewData struct {
	api.Status
	Recent api.Releases
	Filter string
	Total  int // How many services there are, before the filter.
	Hidden int // How many services match the filter, but do not fit on the page.
}

func overviewPage(v visit) (page, error) {
	status, statusErr := v.client.Status(v.Context())
	recent, historyErr := v.client.Releases(v.Context(), api.ListReleases{Page: api.Page{Limit: 5}})
	if status.Problem != "" {
		historyErr = nil // Without etcd there is no history, but the services are still worth seeing.
	}
	if err := errors.Join(statusErr, historyErr); err != nil {
		return page{}, err
	}

	filter := strings.TrimSpace(v.FormValue("match"))
	data := overviewData{Status: status, Recent: recent, Filter: filter, Total: len(status.Services)}

	matching := slices.DeleteFunc(status.Services, func(s api.Service) bool {
		return !strings.Contains(strings.ToLower(s.Name), strings.ToLower(filter))
	})
	slices.SortStableFunc(matching, func(a, b api.Service) int { return urgency(b) - urgency(a) })
	data.Services = matching[:min(len(matching), pageSize)]
	data.Hidden = len(matching) - len(data.Services)

	return page{Template: "overview", Title: "Services", Section: "Services", Live: true, Data: data}, nil
}

// urgency is higher for a service that should be nearer the top of the overview.
func urgency(s api.Service) int {
	live := s.Backends[s.Live]
	switch {
	case live.Ready == 0, s.Maintenance != nil, s.MaintenanceProblem != "":
		return 3
	case s.Rollout != nil:
		return 2
	case live.Stale != "":
		return 1
	}
	return 0
}
