package dashboard

import (
	"errors"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
)

// maxTroubles is how many the overview lists, so that the services stay within reach.
const maxTroubles = 20

type overviewData struct {
	api.Status
	Recent    api.Releases
	Receivers []api.Receiver
	Filter    string
	Total     int // How many services there are, before the filter.
	Hidden    int // How many services match the filter, but do not fit on the page.

	HiddenTroubles     int
	HiddenCertificates int
}

func overviewPage(v visit) (page, error) {
	status, statusErr := v.client.Status(v.Context())
	receivers, receiversErr := v.client.Receivers(v.Context())
	recent, historyErr := v.client.Releases(v.Context(), api.ListReleases{Page: api.Page{Limit: 5}})
	if status.Problem != "" {
		historyErr = nil // Without etcd there is no history, but the services are still worth seeing.
	}
	if err := errors.Join(statusErr, receiversErr, historyErr); err != nil {
		return page{}, err
	}

	filter := strings.TrimSpace(v.FormValue("match"))
	data := overviewData{Status: status, Recent: recent, Receivers: receivers.Receivers, Filter: filter, Total: len(status.Services)}

	matching := slices.DeleteFunc(status.Services, func(s api.Service) bool {
		return !strings.Contains(strings.ToLower(s.Name), strings.ToLower(filter))
	})
	slices.SortStableFunc(matching, func(a, b api.Service) int { return urgency(b) - urgency(a) })
	data.Services, data.Hidden = firstOf(matching, pageSize)
	data.Troubles, data.HiddenTroubles = firstOf(status.Troubles, maxTroubles)

	slices.SortStableFunc(status.Certificates, soonestFirst)
	data.Certificates, data.HiddenCertificates = firstOf(status.Certificates, pageSize)

	return page{Template: "overview", Title: "Services", Section: "Services", Live: true, Data: data}, nil
}

func firstOf[T any](items []T, limit int) (first []T, hidden int) {
	first = items[:min(len(items), limit)]
	return first, len(items) - len(first)
}

// urgency is higher for a service that should be nearer the top of the overview.
func urgency(s api.Service) int {
	switch {
	case len(s.Troubles) > 0 && s.Troubles[0].Severity == api.Fault:
		return 3
	case len(s.Troubles) > 0:
		return 2
	case s.Rollout != nil:
		return 1
	}
	return 0
}

// soonestFirst puts the missing certificates first, and the others in order of expiry.
func soonestFirst(a, b api.Certificate) int {
	switch {
	case a.Expires != nil && b.Expires != nil:
		return a.Expires.Compare(*b.Expires)
	case a.Expires != nil:
		return 1
	case b.Expires != nil:
		return -1
	}
	return 0
}
