package dashboard

import "example.com/controlplane/internal/api"

// pageSize keeps a page quick, however large the installation.
const pageSize = 50

func (v visit) paging() api.Page {
	return api.Page{Limit: pageSize, Next: v.FormValue("next")}
}
