package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/routing"
	"example.com/controlplane/internal/spec"
)

func routeCommand() *cobra.Command {
	var p api.Route
	cmd := &cobra.Command{
		Use:     "route URL",
		Short:   "Show which service, route, policies and backend a request would get",
		GroupID: Config,
		Args:    cobra.ExactArgs(1),
		Long:    "Show which service, route, policies and backend a request would get. This sends no request to a proxy.",
		Example: `  controlplane route https://shop.example.com/upload --method POST
  controlplane route https://shop.example.com/ --header 'X-Preview: yes' -f controlplane.yaml`,
	}
	flags := cmd.Flags()
	flags.StringVarP(&p.Method, "method", "X", "GET", "the request's `METHOD`")
	flags.StringVar(&p.Group, "group", "", "the proxy `GROUP` that gets the request")
	flags.StringVar(&p.Listener, "listener", "",
		"the `LISTENER` that gets the request (default: chosen by the URL's port, or else by its scheme)")
	headers := flags.StringArrayP("header", "H", nil, "a `HEADER` like 'Name: value'; may be repeated")
	file := flags.StringP("file", "f", "", "use this config `FILE`, and do not ask the server")

	return remote(cmd, func(s session) (err error) {
		p.URL = s.args[0]
		if p.Headers, err = parseHeaders(*headers); err != nil {
			return err
		}

		var result api.Routing
		if *file == "" {
			result, err = s.client.Route(s.ctx, p)
		} else {
			result, err = routeInFile(*file, p)
		}
		if err != nil {
			return err
		}
		return s.show(result, func() { s.routing(result) })
	})
}

// parseHeaders joins the values of a repeated header, as Envoy does.
func parseHeaders(lines []string) (map[string]string, error) {
	headers := map[string]string{}
	for _, line := range lines {
		name, value, found := strings.Cut(line, ":")
		name = strings.ToLower(strings.TrimSpace(name))
		if !found || name == "" {
			return nil, api.BadRequest.Errorf("--header %q must be like 'Name: value'", line)
		}
		value = strings.TrimSpace(value)
		if earlier, repeated := headers[name]; repeated {
			value = earlier + "," + value
		}
		headers[name] = value
	}
	return headers, nil
}

func routeInFile(name string, p api.Route) (api.Routing, error) {
	file, err := ReadFile(name)
	if err != nil {
		return api.Routing{}, err
	}
	config, err := spec.Parse(file.Name, file.Data)
	if err != nil {
		return api.Routing{}, err
	}
	state, err := spec.State{}.Apply(config)
	if err != nil {
		return api.Routing{}, err
	}

	result, err := routing.Explain(state, p)
	if config.Services[result.Service].CanSwitch() && len(result.Backends) > 0 {
		result.Notes = append(result.Notes, "a file knows only the initial backend; leave out -f to ask the server")
	}
	return result, err
}

func (o *output) routing(r api.Routing) {
	o.linef("listener: %s", r.Listener)
	if r.Service != "" {
		o.linef("service:  %s, for the host %s", r.Service, r.Host)
		place := "the service's own"
		if r.Route != nil {
			place = fmt.Sprintf("routes[%d]", *r.Route)
		}
		o.linef("route:    %s, %s", place, r.Match)
		o.policies(r)
	}

	switch r.Outcome {
	case api.ToBackend:
		o.linef("backend:  %s", describeBackends(r))
		if r.Shadow != "" {
			o.linef("copy:     to %s, whose answer is thrown away", r.Shadow)
		}
	case api.Redirected, api.Responded:
		o.linef("backend:  none; the proxy answers, as %s says", r.Outcome)
	case api.InMaintenance:
		o.linef("backend:  none; the service is in maintenance, so the proxy answers 503 with its page")
	case api.RedirectedToTLS:
		o.linef("answer:   a redirect to HTTPS")
	case api.NoRoute:
		o.linef("answer:   404, since %s", r.Detail)
	default:
		o.linef("answer:   refused, since %s", r.Detail)
	}
	for _, note := range r.Notes {
		o.linef("note:     %s", note)
	}
}

func (o *output) policies(r api.Routing) {
	var policies map[string]json.RawMessage
	text, _ := json.Marshal(r.Policies) // It has just been read from JSON or from a config.
	_ = json.Unmarshal(text, &policies)
	for _, key := range spec.Names(policies) {
		o.linef("policy:   %s: %.300s", key, policies[key])
	}
	if r.Timeout > 0 {
		o.linef("policy:   timeout: %s", r.Timeout)
	}
	if r.Retries > 0 {
		o.linef("policy:   retries: %d", r.Retries)
	}
}

func describeBackends(r api.Routing) string {
	if r.Preview {
		return r.Backends.Live() + ", the idle one, by the preview"
	}
	if len(r.Backends) == 1 {
		return r.Backends.Live()
	}
	var shares []string
	for _, name := range spec.Names(r.Backends) {
		shares = append(shares, fmt.Sprintf("%s %d%%", name, r.Backends[name]))
	}
	return strings.Join(shares, ", ")
}
