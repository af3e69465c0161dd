package admin

import (
	"encoding/json"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/controlplane/internal/api"
)

func (f *Front) health(call, none) (api.Done, error) {
	return api.Done{Status: "ok"}, nil
}

func (f *Front) ready(call, none) (api.Done, error) {
	if !f.options.Process.Ready() {
		return api.Done{}, api.Unavailable.Errorf(
			`there is no config to serve yet; run "controlplane apply -f FILE", or start the server with --config`)
	}
	return api.Done{Status: "ready"}, nil
}

func (f *Front) listReplicas(call, none) (api.Replicas, error) {
	return f.options.Process.Replicas(), nil
}

func (f *Front) metrics(c call) error {
	promhttp.HandlerFor(f.options.Process.Metrics(), promhttp.HandlerOpts{}).ServeHTTP(c.writer, c.Request)
	return nil
}

func (f *Front) profile(c call) error {
	name := c.pathValue("profile")
	switch name {
	case "profile":
		pprof.Profile(c.writer, c.Request)
	case "trace":
		pprof.Trace(c.writer, c.Request)
	case "heap", "allocs", "goroutine":
		pprof.Handler(name).ServeHTTP(c.writer, c.Request)
	default:
		return api.NotFound.Errorf("there is no profile %.100q; valid: profile (the CPU), heap, allocs, goroutine, trace", name)
	}
	return nil
}

func (f *Front) openAPI(c call) error {
	return json.NewEncoder(c.writer).Encode(describeAPI(routes().operations(), f.options.Version))
}

func (f *Front) configSchema(c call) error {
	schema, err := api.ConfigSchema()
	if err != nil {
		return err
	}
	_, _ = c.writer.Write(schema) // An error means that the client has gone.
	return nil
}
