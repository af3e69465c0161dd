package spec

import (
	"fmt"
	"reflect"
	"slices"
)

// accessKey is one of the policies that keep clients out. No rule may lose one by accident.
type accessKey struct {
	name   string
	optOut string // The value that switches it off.
	value  func(*Policies) any
	copy   func(to, from *Policies)
	isSet  func(*Policies) bool
	guards func(*Policies) bool // It is set, and not switched off.
}

var accessKeys = []accessKey{
	listKey("allow", AllowAll, func(p *Policies) *[]string { return &p.Allow }),
	listKey("deny", DenyNone, func(p *Policies) *[]string { return &p.Deny }),
	sectionKey("basic_auth", func(p *Policies) **BasicAuth { return &p.BasicAuth }),
	sectionKey("forward_auth", func(p *Policies) **ForwardAuth { return &p.ForwardAuth }),
}

func listKey(name, optOut string, field func(*Policies) *[]string) accessKey {
	return accessKey{
		name:   name,
		optOut: optOut,
		value:  func(p *Policies) any { return *field(p) },
		copy:   func(to, from *Policies) { *field(to) = *field(from) },
		isSet:  func(p *Policies) bool { return len(*field(p)) > 0 },
		guards: func(p *Policies) bool { return len(*field(p)) > 0 && !slices.Equal(*field(p), []string{optOut}) },
	}
}

func sectionKey[T any, P interface {
	*T
	isOff() bool
}](name string, field func(*Policies) *P) accessKey {
	return accessKey{
		name:   name,
		optOut: "false",
		value:  func(p *Policies) any { return *field(p) },
		copy:   func(to, from *Policies) { *field(to) = *field(from) },
		isSet:  func(p *Policies) bool { return *field(p) != nil },
		guards: func(p *Policies) bool { return *field(p) != nil && !(*field(p)).isOff() },
	}
}

// Guarded reports whether an access rule applies.
func (p *Policies) Guarded() bool {
	return slices.ContainsFunc(accessKeys, func(key accessKey) bool { return key.guards(p) })
}

// hasAccessOf reports whether the rule has each access rule that guards another.
func (r *Rule) hasAccessOf(other *Rule) bool {
	return !slices.ContainsFunc(accessKeys, func(key accessKey) bool {
		return key.guards(&other.Policies) && !reflect.DeepEqual(key.value(&r.Policies), key.value(&other.Policies))
	})
}

// inheritAccessRules gives a rule that lies within a guarded route that route's access rules, unless the rule's own route sets them.
// The rules are those of one service, in order.
func inheritAccessRules(rules []*Rule) {
	for _, key := range accessKeys {
		var guards []*Rule
		for _, rule := range rules {
			if rule.Route != OwnMatch && key.guards(rule.own) {
				guards = append(guards, rule)
			}
		}

		for _, rule := range rules {
			if rule.Route != OwnMatch && key.isSet(rule.own) {
				continue
			}
			if i := slices.IndexFunc(guards, func(guard *Rule) bool { return guard.contains(rule) }); i >= 0 {
				key.copy(&rule.Policies, guards[i].own)
			}
		}
	}
}

// checkAccessKept reports each access rule of guard that a rule which comes first would take requests away from.
func (c *Config) checkAccessKept(host *HostRules, first, guard int, problems *Problems) {
	rule, guarded := host.Rules[first], host.Rules[guard]
	if !guarded.Guarded() || !rule.mayOverlap(guarded) {
		return
	}
	service := c.Services[rule.Service]
	isOtherService := rule.Service != guarded.Service

	for _, key := range accessKeys {
		saysSo := (rule.Route != OwnMatch && key.isSet(rule.own)) || (isOtherService && key.isSet(&service.Policies))
		if !key.guards(&guarded.Policies) || saysSo || same(key.value(&rule.Policies), key.value(&guarded.Policies)) {
			continue
		}
		// If the rule has the key from a route that comes before the guarded one too, that route has said so.
		hasItFrom := func(other *Rule) bool {
			return other.Service == rule.Service && key.guards(other.own) && other.contains(rule)
		}
		if key.guards(&rule.Policies) && slices.ContainsFunc(host.Rules[first:guard], hasItFrom) {
			continue
		}

		remedy := fmt.Sprintf("set %s here too, or opt out with %[1]s: %s", key.name, key.optOut)
		if rule.Route == OwnMatch && !isOtherService { // Here the key is only the default for the service's routes.
			remedy = fmt.Sprintf("move that match to a route that sets %s, or opts out with %[1]s: %s", key.name, key.optOut)
		}
		report := problems.Addf
		if isOtherService && rule.Match.Regex == "" && !rule.Match.hasConditions() {
			report = problems.Warnf // A path of its own is the usual way to set a service apart.
		}
		report(rule.Field(), "%s may take requests from %s of %s, and so get round its %s; %s",
			rule.Match, guarded.Match, guarded.Field(), key.name, remedy)
	}
}
