package dashboard

import (
	"context"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

// diffTimeout is well below the time after which a page takes the server for lost.
const diffTimeout = 3 * time.Second

type proxyData struct {
	Node    release.Node
	Diff    api.NodeDiff
	Problem string // Why there is no diff.
}

// proxyPage takes the id from the query, because a browser would resolve an id like ".." in a path.
func proxyPage(v visit) (page, error) {
	id := v.FormValue("id")
	if id == "" {
		return page{Redirect: Root + "proxies"}, nil
	}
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
