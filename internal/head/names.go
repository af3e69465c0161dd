package head

import (
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// ResolveService returns the service that a caller means. The name may be in any letter case, or left out.
func (h *Head) ResolveService(name string) (string, error) {
	if h.Config == nil {
		return "", ErrNoConfig()
	}
	if _, exists := h.Config.Services[name]; exists {
		return name, nil
	}

	names := spec.Names(h.Config.Services)
	name = spec.Spell(name, names)
	_, exists := h.Config.Services[name]
	switch {
	case exists:
		return name, nil
	case name != "":
		return "", api.UnknownService.Errorf("there is no service %.200q; valid: %s", name, spec.List(names))
	case len(names) == 1:
		return names[0], nil
	case h.Config.DefaultService != "":
		return h.Config.DefaultService, nil
	}
	return "", api.MissingService.Errorf("name the service; valid: %s", spec.List(names))
}

// ResolveBackend returns the backend that a caller named in a parameter, in any letter case.
func (h *Head) ResolveBackend(service, parameter, name string) (string, error) {
	backends := h.Config.Services[service].Backends
	names := spec.Names(backends)
	if name == "" {
		return "", api.MissingBackend.Errorf("%s is required; valid for %s: %s", parameter, service, spec.List(names))
	}

	name = spec.Spell(name, names)
	if _, exists := backends[name]; !exists {
		return "", api.UnknownBackend.Errorf("%s has no backend %.200q; valid: %s", service, name, spec.List(names))
	}
	return name, nil
}

// ErrNoConfig is the answer to a call that needs a config, while the store is empty.
func ErrNoConfig() error {
	return api.NoConfig.Errorf(`the server has no config yet; run "controlplane apply -f FILE", or start it with --config`)
}
