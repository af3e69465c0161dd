package dashboard

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// diffTimeout is well below the time after which a page takes the server for lost.
const diffTimeout = 3 * time.Second

// pageSize keeps a page quick, however large the installation.
const pageSize = 50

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

func (v visit) paging() api.Page {
	return api.Page{Limit: pageSize, Next: v.FormValue("next")}
}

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

func rolloutsPage(v visit) (page, error) {
	list, err := v.client.Rollouts(v.Context(), api.ListReleases{Service: v.FormValue("service"), Page: v.paging()})
	if err != nil {
		return page{}, err
	}
	return page{Template: "rollouts", Title: "Rollouts", Section: "Rollouts", Live: true, Data: list}, nil
}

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

type proxiesData struct {
	api.Nodes
	Filter   api.ListNodes
	Census   release.Census
	Replicas []api.Replica
}

func proxiesPage(v visit) (page, error) {
	filter := api.ListNodes{
		Match:     strings.TrimSpace(v.FormValue("match")),
		OutOfSync: v.FormValue("out_of_sync") != "",
		Page:      v.paging(),
	}
	nodes, nodesErr := v.client.Nodes(v.Context(), filter)
	status, statusErr := v.client.Status(v.Context())
	replicas, replicasErr := v.client.Replicas(v.Context())
	if err := errors.Join(nodesErr, statusErr, replicasErr); err != nil {
		return page{}, err
	}

	data := proxiesData{Nodes: nodes, Filter: filter, Census: status.Proxies, Replicas: replicas.Replicas}
	return page{Template: "proxies", Title: "Proxies", Section: "Proxies", Live: true, Data: data}, nil
}

type proxyData struct {
	Node    release.Node
	Diff    api.NodeDiff
	Problem string // Why there is no diff.
}

// proxyPage takes the id from the query, because a browser would resolve an id like ".." in a path.
func proxyPage(v visit) (page, error) {
	id := v.FormValue("id")
	node, err := v.client.Node(v.Context(), id)
	if err != nil {
		return page{}, err
	}

	ctx, cancel := context.WithTimeout(v.Context(), diffTimeout)
	defer cancel()
	diff, err := v.client.NodeDiff(ctx, id)

	data := proxyData{Node: node, Diff: diff}
	if err != nil {
		data.Problem = err.Error()
	}
	return page{Template: "proxy", Title: "Proxy " + id, Section: "Proxies", Live: true, Data: data}, nil
}

func notFoundPage(visit) (page, error) {
	return page{}, api.NotFound.Errorf("there is no such page")
}
