package snapshot

import (
	"slices"

	"example.com/controlplane/internal/spec"
)

// layout is what one listener's route table follows from in the config. It never changes.
type layout struct {
	rules    spec.RuleTable
	domains  []string // In order.
	services []string // In order.
	overTLS  []string // Those of the services that have upstream_tls.
	probed   map[spec.RuleID]probeUse
	clusters map[string]bool // Those of its services.
	checkers map[string]spec.CheckerURL
	// shared has a letter for each policy, which says whether the table has a config of it. Each virtual host depends on that.
	shared string
}

func (b *builder) layoutOf(l spec.Listener) *layout {
	if known := b.parts.layouts[l.Name]; known != nil {
		return known
	}

	made := &layout{rules: b.ruleTable(l), clusters: map[string]bool{}, checkers: b.checkersOn(l)}
	made.domains = spec.Names(made.rules)
	for _, name := range b.parts.services {
		service := b.config.Services[name]
		if !service.On(l) {
			continue
		}
		made.services = append(made.services, name)
		if service.UpstreamTLS != nil {
			made.overTLS = append(made.overTLS, name)
		}
		for _, backend := range service.Backends {
			made.clusters[backend.Cluster] = true
		}
	}
	made.probed = b.probedOn(l, made.services)

	rules := b.rulesOn(l)
	for _, p := range b.policies {
		if p.shared != nil && slices.ContainsFunc(rules, p.used) {
			made.shared += "y"
		} else {
			made.shared += "n"
		}
	}

	b.parts.layouts[l.Name] = made
	return made
}

// sameHost reports whether a domain has the same rules in both layouts, if its services are the same in both configs.
func (l *layout) sameHost(domain string, other *layout) bool {
	if l == other {
		return true
	}
	if l.shared != other.shared || (len(l.probed) > 0) != (len(other.probed) > 0) {
		return false
	}
	return slices.EqualFunc(l.rules[domain].Rules, other.rules[domain].Rules, func(a, b *spec.Rule) bool {
		return a.RuleID == b.RuleID && l.probed[a.RuleID] == other.probed[b.RuleID]
	})
}

// ruleTable returns the rules of a listener.
func (b *builder) ruleTable(l spec.Listener) spec.RuleTable { return b.config.RuleTable(l) }
