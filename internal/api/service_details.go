package api

import "example.com/controlplane/internal/spec"

// ServiceDetails is which requests one service takes, and what applies to them.
type ServiceDetails struct {
	Name      string   `json:"name"`
	Hosts     []string `json:"hosts" doc:"* is any host."`
	Listeners []string `json:"listeners,omitempty" doc:"Absent if it is on all that do not redirect."`
	Rules     []Rule   `json:"rules" doc:"The one that wins comes first. Another service's rule may win over any of them."`

	Guard          *spec.Guard `json:"guard,omitempty"`
	Checks         []string    `json:"checks,omitempty" doc:"The names of the guard's own checks."`
	Approvers      []string    `json:"approvers,omitempty"`
	RolloutProblem string      `json:"rollout_problem,omitempty" doc:"Why the caller cannot start any rollout of it now."`
}

// Rule is one match of a service or of one of its routes.
type Rule struct {
	Route    *int          `json:"route,omitempty" doc:"The index in the service's routes. Absent for the service's own match."`
	Match    string        `json:"match" doc:"In words, without the values of headers and parameters."`
	Policies spec.Policies `json:"policies" doc:"Those in force, inherited ones included."`
	Timeout  spec.Duration `json:"timeout,omitempty"`
	Retries  uint32        `json:"retries,omitempty"`
}
