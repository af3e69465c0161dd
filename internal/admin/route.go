package admin

import (
	"net/http"
	"reflect"
	"slices"

	"example.com/controlplane/internal/api"
)

// operation describes a route to the router, the access check and /openapi.json.
type operation struct {
	method      string
	path        string
	role        api.Role
	summary     string
	params      reflect.Type // Nil for a raw route.
	reply       reflect.Type // Nil for a raw route.
	contentType string
}

// route is an operation with its handler, which is a method of S: of the [Front], or of the [Leader].
type route[S any] struct {
	operation
	handle func(S, call) error
}

// routeTable is the API, divided by who answers.
type routeTable struct {
	leader []route[*Leader]
	local  []route[*Front] // Each replica answers these for itself.
}

func (t routeTable) operations() []operation {
	var operations []operation
	for _, route := range t.leader {
		operations = append(operations, route.operation)
	}
	for _, route := range t.local {
		operations = append(operations, route.operation)
	}
	return operations
}

// paths returns each path once, sorted.
func (t routeTable) paths() []string {
	var paths []string
	for _, op := range t.operations() {
		paths = append(paths, op.path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// none is the parameters of a route that has none.
type none struct{}

// jsonHandler is a method of S that takes the parameters P, and returns the reply R.
type jsonHandler[S, P, R any] = func(S, call, P) (R, error)

func get[S, P, R any](path string, role api.Role, handle jsonHandler[S, P, R], summary string) route[S] {
	return jsonRoute(http.MethodGet, path, role, handle, summary)
}

func post[S, P, R any](path string, role api.Role, handle jsonHandler[S, P, R], summary string) route[S] {
	return jsonRoute(http.MethodPost, path, role, handle, summary)
}

func put[S, P, R any](path string, role api.Role, handle jsonHandler[S, P, R], summary string) route[S] {
	return jsonRoute(http.MethodPut, path, role, handle, summary)
}

func del[S, P, R any](path string, role api.Role, handle jsonHandler[S, P, R], summary string) route[S] {
	return jsonRoute(http.MethodDelete, path, role, handle, summary)
}

// jsonRoute is a route that binds its parameters from the request, and writes its reply as JSON.
func jsonRoute[S, P, R any](method, path string, role api.Role, handle jsonHandler[S, P, R], summary string) route[S] {
	op := operation{
		method:      method,
		path:        path,
		role:        role,
		summary:     summary,
		params:      reflect.TypeFor[P](),
		reply:       reflect.TypeFor[R](),
		contentType: "application/json",
	}
	return route[S]{operation: op, handle: func(server S, c call) error {
		var params P
		if err := bind(c, &params); err != nil {
			return err
		}

		reply, err := handle(server, c, params)
		if err != nil {
			return err
		}

		writeJSON(c.writer, http.StatusOK, op.contentType, c.visible(reply))
		return nil
	}}
}

// raw is a GET route whose handler writes the reply itself.
func raw[S any](path string, role api.Role, handle func(S, call) error, contentType, summary string) route[S] {
	op := operation{method: http.MethodGet, path: path, role: role, summary: summary, contentType: contentType}
	return route[S]{operation: op, handle: func(server S, c call) error {
		c.writer.Header().Set("Content-Type", contentType)
		return handle(server, c)
	}}
}
