package head

import (
	"slices"
	"strings"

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

	switchable := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !h.Config.Services[name].CanSwitch() })
	if len(switchable) == 1 {
		return switchable[0], nil
	}
	return "", api.MissingService.Errorf("name the service; valid: %s", spec.List(names))
}

// ResolveSwitchable is [Head.ResolveService] for a call that moves traffic, or asks about a move.
func (h *Head) ResolveSwitchable(name string) (string, error) {
	name, err := h.ResolveService(name)
	if err != nil {
		return "", err
	}
	if why := h.WhyNotSwitchable(name); why != "" {
		return "", api.Conflict.Errorf("%s", why)
	}
	return name, nil
}

// MaxMoves is how many services one release can move.
const MaxMoves = 20

// ResolveList is [Head.ResolveSwitchable] for one name, or for several between commas. It keeps their order.
func (h *Head) ResolveList(list string) ([]string, error) {
	return resolveEach(list, h.ResolveSwitchable)
}

// ResolveListWithBackends is [Head.ResolveList], but takes a service with one backend too.
func (h *Head) ResolveListWithBackends(list string) ([]string, error) {
	return resolveEach(list, func(name string) (string, error) {
		service, err := h.ResolveService(name)
		if err == nil && len(h.Config.Services[service].Backends) == 0 {
			return "", api.Conflict.Errorf("%s has no backend; the proxies answer its requests themselves", service)
		}
		return service, err
	})
}

func resolveEach(list string, resolve func(name string) (string, error)) ([]string, error) {
	names := strings.Split(list, ",")
	if len(names) > MaxMoves {
		return nil, api.BadRequest.Errorf("the limit is %d services at once", MaxMoves)
	}

	var services []string
	for _, name := range names {
		name = strings.TrimSpace(name)
		if name == "" && len(names) > 1 {
			return nil, api.BadRequest.Errorf("the list of services %.200q has an empty name; write it like web,api", list)
		}
		service, err := resolve(name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(services, service) {
			return nil, api.BadRequest.Errorf("the list of services %.200q names %s twice", list, service)
		}
		services = append(services, service)
	}
	return services, nil
}

// WhyNotSwitchable says why a service's traffic cannot move, or returns "".
func (h *Head) WhyNotSwitchable(service string) string {
	switch len(h.Config.Services[service].Backends) {
	case 0:
		return service + " has no backend, so there is nothing to switch; the proxies answer its requests themselves"
	case 1:
		return service + " has only one backend, so there is nothing to switch; add another to the config first"
	}
	return ""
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
