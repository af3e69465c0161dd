package spec

import (
	"fmt"
	"maps"
	"slices"
)

// State is the whole desired state: the config, and where traffic goes now.
// Its methods return a new State, and leave the old one as it was.
type State struct {
	Config  *Config
	Traffic map[string]Traffic
	// Maintenance lies over the traffic. The methods that change the config or the traffic know nothing of it.
	Maintenance *Maintenance
}

// Traffic is where one service's requests go, and how to go back.
type Traffic struct {
	Weights Weights `json:"weights"`
	// Split overrides the weights during a rollout. [Traffic.In] gives the result.
	Split *Split `json:"split,omitempty"`
	// Previous holds the weights from before the last real change. It is nil
	// when there was none, or when that change has been undone.
	Previous Weights `json:"previous,omitempty"`
	// Fallback is where an automatic rollback goes instead, if the traffic left Previous before that was proven.
	Fallback Weights `json:"fallback,omitempty"`
	// MovedIn is the generation of the last real change, or 0.
	MovedIn uint64 `json:"moved_in,omitempty"`
	// RetriedIn is the generation of the last switch since then that repeated these weights, or 0.
	RetriedIn uint64 `json:"retried_in,omitempty"`
	// Undid is the generation that the last real change undid, if it was a rollback.
	Undid uint64 `json:"undid,omitempty"`
	// Bad marks weights that failed and were held. An automatic rollback never returns to them.
	Bad         bool `json:"bad,omitempty"`
	PreviousBad bool `json:"previous_bad,omitempty"`
}

// JudgedIn returns the generation whose verdict is the last word on the weights, or 0.
func (t Traffic) JudgedIn() uint64 { return max(t.MovedIn, t.RetriedIn) }

// MovedSince reports whether the traffic is elsewhere than in a generation. A later change that was undone does not count.
func (t Traffic) MovedSince(generation uint64) bool {
	return t.MovedIn > generation && t.Undid <= generation
}

// Weights gives each backend's share in percent. It omits the ones with none.
type Weights map[string]uint32

// Live returns the backend with the largest share.
func (w Weights) Live() string {
	live := ""
	for _, name := range Names(w) {
		if w[name] > w[live] {
			live = name
		}
	}
	return live
}

// Live returns the backend that takes a service's traffic.
func (s State) Live(service string) string { return s.Traffic[service].Weights.Live() }

// Idle returns the canary, or else the backend to deploy to next: the one after the live backend, by name.
// Three or more backends therefore rotate, and a deploy does not overwrite the backend that a rollback needs.
func (s State) Idle(service string) string {
	if canary := s.Traffic[service].Canary(); canary != "" {
		return canary
	}
	if !s.Config.Services[service].CanSwitch() {
		return ""
	}
	names := Names(s.Config.Services[service].Backends)
	return names[(slices.Index(names, s.Live(service))+1)%len(names)]
}

// Switch sends all of a service's traffic to one backend, and reports whether that moved any.
func (s State) Switch(service, backend string, generation uint64) (State, bool) {
	traffic := s.Traffic[service]
	weights := Weights{backend: 100}
	if maps.Equal(traffic.Weights, weights) {
		if traffic.Split != nil {
			return s.Rollback(service, generation)
		}
		traffic.Bad = false // The backend is being judged again.
		traffic.RetriedIn = generation
		return s.withTraffic(service, traffic), false
	}

	switched := Traffic{Weights: weights, Previous: traffic.Weights, PreviousBad: traffic.Bad, MovedIn: generation}
	return s.withTraffic(service, switched), true
}

// Rollback undoes a service's last real traffic change, and reports whether there was one left to undo.
func (s State) Rollback(service string, generation uint64) (State, bool) {
	traffic := s.Traffic[service]
	if traffic.Previous == nil {
		return s, false
	}

	staysBad := traffic.Bad && traffic.Split != nil // The end of a split leaves the same backend live.
	return s.withTraffic(service, Traffic{Weights: traffic.Previous, MovedIn: generation, Undid: traffic.MovedIn, Bad: staysBad}), true
}

// MovedTogether returns the services, in order, whose last real traffic change was made in a generation, and can be undone.
func (s State) MovedTogether(generation uint64) []string {
	var services []string
	for name, traffic := range s.Traffic {
		if traffic.MovedIn == generation && traffic.Previous != nil {
			services = append(services, name)
		}
	}
	slices.Sort(services)
	return services
}

// WithFallback sets a service's [Traffic.Fallback].
func (s State) WithFallback(service string, weights Weights) State {
	traffic := s.Traffic[service]
	traffic.Fallback = weights
	return s.withTraffic(service, traffic)
}

// Retreat makes the next rollback of a service go to its [Traffic.Fallback], if it has one that can be used.
func (s State) Retreat(service string) State {
	traffic := s.Traffic[service]
	if traffic.Fallback == nil || maps.Equal(traffic.Fallback, traffic.Weights) {
		return s
	}
	if s.Config.Services[service].missingBackend(traffic.Fallback) != "" {
		return s
	}

	traffic.Previous = traffic.Fallback
	return s.withTraffic(service, traffic)
}

// MarkBad records that a service's weights failed and stay in place.
func (s State) MarkBad(service string) State {
	traffic := s.Traffic[service]
	traffic.Bad = true
	return s.withTraffic(service, traffic)
}

func (s State) withTraffic(service string, traffic Traffic) State {
	s.Traffic = maps.Clone(s.Traffic)
	s.Traffic[service] = traffic
	return s
}

// Apply replaces the config and keeps every weight. It fails if the config
// lacks a backend that has traffic.
func (s State) Apply(config *Config) (State, error) {
	next := State{Config: config, Traffic: make(map[string]Traffic, len(config.Services))}
	for _, name := range Names(config.Services) {
		service := config.Services[name]
		traffic, ok := s.Traffic[name]
		if !ok || s.startsAnew(name, service) {
			traffic = service.initialTraffic()
		}
		if len(service.Backends) == 0 && len(traffic.Weights) > 0 {
			return s, fmt.Errorf("%s would lose several backends at once; first apply a config in which it has only its live one", name)
		}
		if missing := service.missingBackend(traffic.Weights); missing != "" {
			return s, fmt.Errorf("the backend %s of %s is live, and an apply never moves traffic; "+
				"switch away from it before you remove it", missing, name)
		}
		next.Traffic[name] = traffic
	}

	for _, name := range Names(s.Traffic) {
		canary := s.Traffic[name].Canary()
		_, stays := config.Services[name].Backends[canary]
		if canary != "" && !stays {
			return s, fmt.Errorf("the backend %s of %s has a share of the traffic, and an apply never moves traffic; "+
				"finish or abort its rollout first", canary, name)
		}
	}
	return next, nil
}

// startsAnew reports whether a service that had nothing to switch between has lost its backend, or gets its first.
func (s State) startsAnew(name string, next Service) bool {
	if s.Config == nil {
		return false
	}
	before, existed := s.Config.Services[name]
	_, keepsLive := next.Backends[s.Live(name)]
	return existed && !before.CanSwitch() && !keepsLive
}

func (s Service) initialTraffic() Traffic {
	if len(s.Backends) == 0 {
		return Traffic{Weights: Weights{}}
	}
	return Traffic{Weights: Weights{s.Initial: 100}}
}

// RemovedPrevious returns a backend that a rollback of the service would need
// and the config no longer has, or "".
func (s State) RemovedPrevious(service string) string {
	return s.Config.Services[service].missingBackend(s.Traffic[service].Previous)
}

// missingBackend returns a backend that has a weight and is not in the service, or "".
func (s Service) missingBackend(weights Weights) string {
	for _, name := range Names(weights) {
		if _, ok := s.Backends[name]; !ok {
			return name
		}
	}
	return ""
}
