package dashboard

import (
	"net/url"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

var releaseStatuses = []release.Status{
	release.Pending, release.Converged, release.Proven, release.Rejected, release.Failed, release.TimedOut, release.Superseded,
}

type releasesData struct {
	Releases []release.Release
	Filter   api.ListReleases
	Filtered bool
	Statuses []release.Status
	Problem  string // What is wrong with the filter.

	Newest, Newer, Older string // Links, or "".
}

func releasesPage(v visit) (page, error) {
	filter := api.ListReleases{
		Service:  strings.TrimSpace(v.FormValue("service")),
		Status:   release.Status(v.FormValue("status")),
		Since:    v.FormValue("since"),
		Until:    v.FormValue("until"),
		Previous: v.FormValue("previous"),
		Page:     v.paging(),
	}
	data := releasesData{Filter: filter, Filtered: len(filterQuery(filter)) > 0, Statuses: releaseStatuses}

	list, err := v.client.Releases(v.Context(), filter)
	if err != nil {
		problem := problemOf(err)
		if problem.Code != api.BadRequest && problem.Code != api.UnknownService && problem.Code != api.NoConfig {
			return page{}, err
		}
		data.Problem = problem.Detail
	}

	data.Releases = list.Releases
	data.Newer = pageLink(filter, "previous", list.Previous)
	data.Older = pageLink(filter, "next", list.Next)
	if filter.Next != "" || filter.Previous != "" {
		data.Newest = Root + "releases?" + filterQuery(filter).Encode()
	}
	return page{Template: "releases", Title: "Releases", Section: "Releases", Live: true, Data: data}, nil
}

func filterQuery(filter api.ListReleases) url.Values {
	query := url.Values{}
	fields := map[string]string{"service": filter.Service, "status": string(filter.Status), "since": filter.Since, "until": filter.Until}
	for name, value := range fields {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

// pageLink leads to another page of the same search. It is empty if the cursor is.
func pageLink(filter api.ListReleases, direction, cursor string) string {
	if cursor == "" {
		return ""
	}
	query := filterQuery(filter)
	query.Set(direction, cursor)
	return Root + "releases?" + query.Encode()
}
