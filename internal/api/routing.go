package api

import "example.com/controlplane/internal/spec"

// Route is the parameters of GET /route.
type Route struct {
	URL      string            `json:"url" doc:"Like https://shop.example.com/cart?id=1."`
	Method   string            `json:"method,omitempty" doc:"Default: GET."`
	Headers  map[string]string `json:"headers,omitempty" doc:"Names to values."`
	Group    string            `json:"group,omitempty" doc:"The proxy group that gets the request. Default: that of the listener."`
	Listener string            `json:"listener,omitempty" doc:"Default: the first with the URL's port, or else with its scheme."`
}

// Routing is what the proxies would do with a request.
type Routing struct {
	Listener string  `json:"listener"`
	Outcome  Outcome `json:"outcome" enum:"backend,redirect,respond,redirect_to_https,refused,not_found,maintenance"`
	Detail   string  `json:"detail,omitempty" doc:"Why no service takes it."`
	Path     string  `json:"path" doc:"As it is matched, once normalised."`

	Service  string         `json:"service,omitempty"`
	Host     string         `json:"host,omitempty" doc:"The service's host or wildcard that takes it."`
	Route    *int           `json:"route,omitempty" doc:"The index in the service's routes. Absent for the service's own match."`
	Match    string         `json:"match,omitempty" doc:"In words."`
	Policies *spec.Policies `json:"policies,omitempty" doc:"Those in force, inherited ones included."`
	Timeout  spec.Duration  `json:"timeout,omitempty"`
	Retries  uint32         `json:"retries,omitempty"`

	Backends spec.Weights `json:"backends,omitempty" doc:"Each one's share, in percent."`
	Shadow   string       `json:"shadow,omitempty" doc:"The backend that gets a copy, whose answer is thrown away."`
	Preview  bool         `json:"preview,omitempty" doc:"The service's preview sends it to the idle backend."`
	Notes    []string     `json:"notes,omitempty" doc:"What this answer assumes, or cannot know."`
}

// Outcome says who answers a request.
type Outcome string

// The outcomes.
const (
	ToBackend       Outcome = "backend"
	Redirected      Outcome = "redirect"
	Responded       Outcome = "respond"
	RedirectedToTLS Outcome = "redirect_to_https"
	Refused         Outcome = "refused"
	NoRoute         Outcome = "not_found"
	InMaintenance   Outcome = "maintenance"
)
