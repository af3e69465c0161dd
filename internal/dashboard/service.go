package dashboard

import (
	"fmt"
	"net/url"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// A service's page is as quick with thousands of instances, proxies and releases as with a few.
const (
	instancesPerPage = 20
	recentReleases   = 10
)

type serviceData struct {
	api.Service
	Details api.ServiceDetails
	Lanes   []lane
	Sides   []serviceSide

	Traffic        api.Traffic
	TrafficProblem string

	Instances      api.Endpoints
	InstanceFilter api.ListEndpoints

	Rules    []shownRule
	Question routeQuestion

	Recent         api.Releases
	HistoryProblem string
}

// serviceSide is one backend, with what it has served lately.
type serviceSide struct {
	api.Backend
	Name, Colour string
	HasUsers     bool
	Figures      *api.Figures // Nil if no proxy has reported.
}

func servicePage(v visit) (page, error) {
	service, err := v.client.CheckedService(v.Context(), v.FormValue("name"))
	if err != nil {
		return page{}, err
	}
	details, err := v.client.ServiceDetails(v.Context(), service.Name)
	if err != nil {
		return page{}, err
	}

	data := serviceData{Service: service, Details: details, Lanes: serviceLanes(service), Rules: shownRules(details.Rules), Question: askRoute(v)}
	if err := data.loadInstances(v); err != nil {
		return page{}, err
	}
	data.loadSides(v)

	// Without etcd there is no history, but the rest is still worth seeing.
	data.Recent, err = v.client.Releases(v.Context(), api.ListReleases{Service: service.Name, Page: api.Page{Limit: recentReleases}})
	if err != nil {
		data.HistoryProblem = err.Error()
	}

	// A page that has asked the instances does not refresh, since each refresh would ask them again.
	return page{Template: "service", Title: service.Name, Section: "Services", Live: data.InstanceFilter.SkipCheck, Data: data}, nil
}

func (d *serviceData) loadInstances(v visit) (err error) {
	d.InstanceFilter = api.ListEndpoints{
		Backend:   v.FormValue("backend"),
		NotReady:  v.FormValue("not_ready") != "",
		SkipCheck: v.FormValue("check") == "",
		Page:      api.Page{Limit: instancesPerPage, Next: v.FormValue("next")},
	}
	d.Instances, err = v.client.Endpoints(v.Context(), d.Name, d.InstanceFilter)
	return err
}

func (d *serviceData) loadSides(v visit) {
	if len(d.Backends) == 0 {
		return
	}
	traffic, err := v.client.Traffic(v.Context(), d.Name, api.MeasureTraffic{Recent: true, Page: api.Page{Limit: 1}})
	if err != nil {
		d.TrafficProblem = err.Error()
	}
	d.Traffic = traffic

	for _, name := range spec.Names(d.Backends) {
		d.Sides = append(d.Sides, serviceSide{
			Backend: d.Backends[name], Name: name, Colour: colourOf(name), HasUsers: d.HasUsers(name), Figures: traffic.Backends[name],
		})
	}
}

// serviceLanes returns the weights of each group that has its own, in the order of the waves, and then those of the others.
func serviceLanes(s api.Service) []lane {
	if len(s.Backends) == 0 {
		return nil
	}
	if len(s.GroupWeights) == 0 {
		return []lane{{Weights: newWeightBar(s.Weights)}}
	}

	groups := spec.Names(s.GroupWeights)
	if s.Rollout != nil {
		slices.SortStableFunc(groups, func(a, b string) int { return slices.Index(s.Rollout.Waves, a) - slices.Index(s.Rollout.Waves, b) })
	}
	var lanes []lane
	for _, group := range groups {
		lanes = append(lanes, lane{Name: group, Weights: newWeightBar(s.GroupWeights[group])})
	}
	return append(lanes, lane{Name: rollout.WaveName(spec.AnyGroup), Weights: newWeightBar(s.Weights)})
}

// UntroubledRollout returns the open rollout, unless one of the troubles tells of it.
func (d serviceData) UntroubledRollout() *rollout.Rollout {
	if slices.ContainsFunc(d.Troubles, func(t api.Trouble) bool { return t.Kind == api.RolloutTrouble }) {
		return nil
	}
	return d.Rollout
}

// InstancesLink leads to this page with other instances. It takes names and values in turn, and leaves out those with an empty value.
func (d serviceData) InstancesLink(pairs ...string) string {
	query := url.Values{"name": {d.Name}}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return Root + "service?" + query.Encode() + "#instances"
}

// SameInstancesLink is [serviceData.InstancesLink], with the filter kept.
func (d serviceData) SameInstancesLink(pairs ...string) string {
	filter := []string{"backend", d.InstanceFilter.Backend}
	if d.InstanceFilter.NotReady {
		filter = append(filter, "not_ready", "1")
	}
	return d.InstancesLink(append(filter, pairs...)...)
}

// Answer puts a fact that may be unknown in a word.
func (serviceData) Answer(is *bool) string {
	switch {
	case is == nil:
		return "unknown"
	case *is:
		return "yes"
	}
	return "no"
}

// Percent formats a share from 0 to 1.
func (serviceData) Percent(share float64) string { return formatPercent(100 * share) }

// Rate gives the side's requests per second.
func (s serviceSide) Rate() string { return fmt.Sprintf("%.1f/s", s.Figures.PerSecond) }

// Errors gives the side's failed requests.
func (s serviceSide) Errors() string { return formatCountOf(s.Figures.Errors, s.Figures.Requests) }
