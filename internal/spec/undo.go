package spec

import (
	"fmt"
	"maps"
	"slices"
)

// Undo reverts the apply that made the delta in the given generation. It leaves alone
// whatever has changed since, and names that in kept. It fails if the result is not a valid config.
func (s State) Undo(d Delta, generation uint64) (next State, kept []string, err error) {
	current := partsOf(s.Config)
	services, keptTraffic := s.revertibleServices(d, generation)
	keptListeners := current.revertListeners(d)
	keptServices := revertEdits(current.services, services, "service")
	keptSettings := current.revertSettings(d)
	kept = slices.Concat(keptTraffic, keptListeners, keptServices, keptSettings)

	config, err := current.config()
	if err != nil {
		return s, kept, err
	}
	if problems := config.Validate(); len(problems) > 0 {
		return s, kept, fmt.Errorf("the result would not be valid: %s", problems[0])
	}

	// A service that comes back gets the weights that it had.
	restored := State{Traffic: map[string]Traffic{}}
	maps.Copy(restored.Traffic, d.Traffic)
	maps.Copy(restored.Traffic, s.Traffic)
	next, err = restored.Apply(config)
	return next, kept, err
}

// revertibleServices leaves out the edits whose undo would take traffic from where a later switch put it.
func (s State) revertibleServices(d Delta, generation uint64) (edits map[string]Edit[Service], kept []string) {
	edits = maps.Clone(d.Services)
	for _, name := range Names(edits) {
		before := edits[name].Before
		traffic := s.Traffic[name]

		removesSwitchedService := before == nil && traffic.MovedIn > generation
		removesLiveBackend := before != nil && before.missingBackend(traffic.Weights) != ""
		if removesSwitchedService || removesLiveBackend {
			kept = append(kept, "the traffic of "+name)
			delete(edits, name)
		}
	}
	return edits, kept
}

func (p *parts) revertListeners(d Delta) (kept []string) {
	kept = revertEdits(p.listeners, d.Listeners, "listener")
	names := Names(p.listeners)

	order, ok := d.ListenerOrder.revert(keepOnly(p.listenerOrder, names))
	if !ok {
		kept = append(kept, "the order of the listeners")
	}

	for _, name := range names {
		if !slices.Contains(order, name) {
			order = d.ListenerOrder.putBack(order, name)
		}
	}
	p.listenerOrder = order
	return kept
}

func (p *parts) revertSettings(d Delta) (kept []string) {
	settings, ok := p.settings[settingsKey].revert(d.Settings[settingsKey])
	if !ok {
		return []string{"the settings"}
	}
	p.settings[settingsKey] = settings
	return nil
}

// Over returns the delta as if an earlier one had not come between, for the items that both edit.
// Undoing the result takes those items back to before the earlier delta.
func (d Delta) Over(earlier Delta) Delta {
	var readded []string
	for _, name := range Names(d.Listeners) {
		first := earlier.Listeners[name]
		wasRemoved := first.Before != nil && first.After == nil
		if wasRemoved && d.Listeners[name].Before == nil {
			readded = append(readded, name)
		}
	}

	d.Listeners = editsOver(d.Listeners, earlier.Listeners)
	d.Services = editsOver(d.Services, earlier.Services)
	d.Settings = settingsOver(d.Settings, earlier.Settings)
	d.ListenerOrder = d.ListenerOrder.over(earlier.ListenerOrder, readded)

	// A listener that came back unchanged, but in another place, is to be moved back and not removed.
	if d.ListenerOrder.changed() {
		for _, name := range readded {
			d.Listeners[name] = Edit[Listener]{Before: earlier.Listeners[name].Before, After: d.Listeners[name].After}
		}
	}
	return d
}
