package dashboard

import (
	"errors"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

type proxiesData struct {
	api.Nodes
	Filter   api.ListNodes
	Census   release.Census
	Replicas []api.Replica

	ReplicaProblem string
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

	data := proxiesData{Nodes: nodes, Filter: filter, Census: status.Proxies, Replicas: replicas.Replicas, ReplicaProblem: replicas.Problem}
	return page{Template: "proxies", Title: "Proxies", Section: "Proxies", Live: true, Data: data}, nil
}
