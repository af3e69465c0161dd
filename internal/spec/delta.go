package spec

import (
	"maps"
	"slices"
)

// Delta is what an apply changed: enough to describe the apply, and to undo it later
// without undoing what came after. Its JSON form is stored.
type Delta struct {
	Listeners map[string]Edit[Listener] `json:"listeners,omitempty"`
	// ListenerOrder is set if listeners were added, removed or moved. Deltas that older versions stored do not have it.
	ListenerOrder Order                    `json:"listener_order,omitzero"`
	Services      map[string]Edit[Service] `json:"services,omitempty"`
	// Settings has at most one entry, under settingsKey.
	Settings map[string]Edit[Settings] `json:"settings,omitempty"`
	// Traffic holds the weights that the removed services had.
	Traffic map[string]Traffic `json:"traffic,omitempty"`
}

// parts is a config, taken apart into the things that change one by one.
type parts struct {
	listeners     map[string]Listener
	listenerOrder []string
	services      map[string]Service
	settings      map[string]Settings
}

// partsOf returns new maps, which the caller may change. A nil config has no parts.
func partsOf(c *Config) parts {
	p := parts{listeners: map[string]Listener{}, services: map[string]Service{}, settings: map[string]Settings{}}
	if c == nil {
		return p
	}

	for _, l := range c.Listeners {
		p.listeners[l.Name] = l
		p.listenerOrder = append(p.listenerOrder, l.Name)
	}
	maps.Copy(p.services, c.Services)
	p.settings[settingsKey] = settingsOf(*c)
	return p
}

// config puts the parts together again.
func (p parts) config() (*Config, error) {
	config, err := p.settings[settingsKey].config()
	if err != nil {
		return nil, err
	}

	for _, name := range p.listenerOrder {
		config.Listeners = append(config.Listeners, p.listeners[name])
	}
	config.Services = p.services
	config.Seal()
	return config, nil
}

// Compare returns what applying config to the state would change.
func (s State) Compare(config *Config) Delta {
	before, after := partsOf(s.Config), partsOf(config)
	delta := Delta{
		Listeners: editsBetween(before.listeners, after.listeners),
		Services:  editsBetween(before.services, after.services),
		Settings:  editsBetween(before.settings, after.settings),
		Traffic:   map[string]Traffic{},
	}

	if s.Config != nil && !slices.Equal(before.listenerOrder, after.listenerOrder) {
		delta.ListenerOrder = Order{Before: before.listenerOrder, After: after.listenerOrder}
	}
	for name, edit := range delta.Services {
		if edit.After == nil {
			delta.Traffic[name] = s.Traffic[name]
		}
	}
	return delta
}

// Empty reports whether nothing changes.
func (d Delta) Empty() bool {
	return len(d.Listeners)+len(d.Services)+len(d.Settings) == 0 && !d.ListenerOrder.changed()
}

// First reports whether there was no config before.
func (d Delta) First() bool {
	edit, ok := d.Settings[settingsKey]
	return ok && edit.Before == nil
}

// Subjects names each thing that the delta sets, sorted. Removing a service sets its traffic too.
func (d Delta) Subjects() []string {
	subjects := Names(d.Settings)
	for name := range d.Listeners {
		subjects = append(subjects, "listener/"+name)
	}
	if d.ListenerOrder.changed() {
		subjects = append(subjects, "listener-order")
	}
	for name := range d.Services {
		subjects = append(subjects, "service/"+name)
	}
	for name := range d.Traffic {
		subjects = append(subjects, "traffic/"+name)
	}

	slices.Sort(subjects)
	return subjects
}

// Removals names the listeners and services that the delta removes.
func (d Delta) Removals() []string {
	var names []string
	for _, name := range Names(d.Listeners) {
		if d.Listeners[name].After == nil {
			names = append(names, "listener "+name)
		}
	}
	for _, name := range Names(d.Traffic) {
		names = append(names, "service "+name)
	}
	return names
}

// Touches returns the services whose live traffic or probes the delta can affect, in the state after the delta.
func (d Delta) Touches(after State) []string {
	moved := d.ListenerOrder.moved()
	var changed []Listener
	for _, l := range after.Config.Listeners {
		if d.Listeners[l.Name].After != nil || slices.Contains(moved, l.Name) {
			changed = append(changed, l)
		}
	}

	return slices.DeleteFunc(Names(after.Config.Services), func(name string) bool {
		onChangedListener := slices.ContainsFunc(changed, after.Config.Services[name].On)
		return !onChangedListener && !d.editsLivePart(name, after)
	})
}

// editsLivePart reports whether the delta changes a part of the service that requests pass through now.
func (d Delta) editsLivePart(name string, after State) bool {
	edit, edited := d.Services[name]
	if !edited {
		return false
	}
	if edit.Before == nil {
		return true
	}

	livePart := func(s Service) Service {
		s.Backends = map[string]Backend{
			"live":   s.Backends[after.Live(name)],
			"canary": s.Backends[after.Traffic[name].Canary()],
		}
		s.Initial = ""
		s.MinCapacity = nil
		s.Guard = nil
		s.Approvers = nil
		if s.Verify != nil {
			verify := *s.Verify
			verify.Before = nil
			s.Verify = &verify
		}
		return s
	}
	return !same(livePart(*edit.Before), livePart(after.Config.Services[name]))
}

// StaticRemovedFrom returns the static addresses that the change took out of a backend of a service.
func (d Delta) StaticRemovedFrom(service string) []string {
	edit := d.Services[service]
	if edit.Before == nil {
		return nil
	}
	var removed []string
	for _, name := range Names(edit.Before.Backends) {
		for _, address := range edit.Before.Backends[name].Static {
			if edit.After == nil || !slices.Contains(edit.After.Backends[name].Static, address) {
				removed = append(removed, address)
			}
		}
	}
	return removed
}
