package spec

import "slices"

// Split gives a canary a share of a service's traffic. The rest stays on the live backend.
type Split struct {
	Backend string            `json:"backend"`
	Weight  uint32            `json:"weight"`           // In percent, for the proxy groups that Groups does not name.
	Groups  map[string]uint32 `json:"groups,omitempty"` // By proxy group.
	Mirror  *Mirror           `json:"mirror,omitempty"`
}

// In returns the weights on the proxies of one group.
func (t Traffic) In(group string) Weights {
	if t.Split == nil {
		return t.Weights
	}
	share, named := t.Split.Groups[group]
	if !named {
		share = t.Split.Weight
	}
	switch share {
	case 0:
		return t.Weights
	case 100:
		return Weights{t.Split.Backend: 100}
	}
	return Weights{t.Split.Backend: share, t.Weights.Live(): 100 - share}
}

// Highest returns each backend's highest share in any group. The shares may add up to more than 100.
func (t Traffic) Highest() Weights {
	highest := Weights{}
	for _, group := range append(t.Groups(), AnyGroup) {
		for backend, share := range t.In(group) {
			highest[backend] = max(highest[backend], share)
		}
	}
	return highest
}

// Groups returns the proxy groups that have weights of their own, in order.
func (t Traffic) Groups() []string {
	if t.Split == nil {
		return nil
	}
	return Names(t.Split.Groups)
}

// Canary returns the backend that a split gives a share or copies, or "".
func (t Traffic) Canary() string {
	if t.Split == nil {
		return ""
	}
	return t.Split.Backend
}

// Shift takes a step of a rollout that began on the backend from. A rollback then returns to that backend.
// The split's backend becomes live once it has all the traffic of every group.
func (s State) Shift(service, from string, split Split, generation uint64) State {
	fromIsBad := s.Traffic[service].Bad
	if s.Live(service) != from { // The last step is published again.
		fromIsBad = s.Traffic[service].PreviousBad
	}

	traffic := Traffic{Weights: Weights{from: 100}, Previous: Weights{from: 100}, Split: &split, MovedIn: generation, Bad: fromIsBad}
	if split.Weight == 100 {
		traffic.Weights = Weights{split.Backend: 100}
		traffic.Split = nil
		traffic.Bad = false
		traffic.PreviousBad = fromIsBad
	}
	return s.withTraffic(service, traffic)
}

// Left returns the backends that a service's traffic has left: the backend that was live before,
// or, if that is not known, all backends that are not live.
func (s State) Left(service string) []string {
	previous := s.Traffic[service].Previous
	if previous != nil && s.RemovedPrevious(service) == "" {
		return Names(previous)
	}

	backends := Names(s.Config.Services[service].Backends)
	return slices.DeleteFunc(backends, func(name string) bool { return name == s.Live(service) })
}
