package dashboard

import "example.com/controlplane/internal/api"

type releasesData struct {
	api.Releases
	Service string
}

func releasesPage(v visit) (page, error) {
	service := v.FormValue("service")
	list, err := v.client.Releases(v.Context(), api.ListReleases{Service: service, Page: v.paging()})
	if err != nil {
		return page{}, err
	}

	data := releasesData{Releases: list, Service: service}
	return page{Template: "releases", Title: "Releases", Section: "Releases", Live: true, Data: data}, nil
}
