package spec

import (
	"net/http"
	"slices"
	"strings"
)

// Refusal is part of a rule that no config writes. Such a rule answers 400 to the spellings of a path
// with which a request would miss an access rule, and then be read by the backend as a path that the access rule guards.
// It has the [RuleID] of the guarded rule.
type Refusal struct {
	// Reason says, for the operator, what is wrong with the path.
	Reason string
	// Targets are further expressions, each of which must match the whole path with its query.
	Targets []string
}

// RefusalBody is what the client reads. It does not say which paths are guarded.
const RefusalBody = "The path is ambiguous.\n"

func newRefusal(guarded *Rule, match Match, reason string, targets ...string) *Rule {
	rule := &Rule{
		RuleID:   guarded.RuleID,
		Match:    match,
		Policies: Policies{Respond: &Respond{Status: http.StatusBadRequest, Body: RefusalBody}},
		Refusal:  &Refusal{Reason: reason, Targets: targets},
		own:      &Policies{},
		regex:    newPathRegex(match.Regex),
	}
	for _, target := range targets {
		rule.targets = append(rule.targets, newPathRegex(target))
	}
	return rule
}

// withRefusals returns a host's rules, in order, with the refusals that their access rules need.
func withRefusals(rules []*Rule) []*Rule {
	isGuarded := func(rule *Rule) bool { return rule.Guarded() }
	first := slices.IndexFunc(rules, isGuarded)
	if first < 0 {
		return rules
	}
	guarded := slices.DeleteFunc(slices.Clone(rules), func(rule *Rule) bool { return !isGuarded(rule) })
	alikeFrom := startOfSameAccess(rules)

	all := []*Rule{newRefusal(rules[first], Match{Regex: hiddenDotSegment}, "it hides a segment . or .., and its host has an access rule")}
	var pending []*Rule
	for i, rule := range rules {
		if i > 0 && !sameRank(rules[i-1].Match, rule.Match) {
			all = append(all, pending...)
			pending = nil
		}
		if rule.Guarded() {
			guarded = guarded[1:] // Those that come later are left.
		}

		if refusal := refuseUnclearSegments(rule, guarded); refusal != nil {
			all = append(all, refusal)
		}
		all = append(all, rule)
		if rule.Guarded() && rule.Match.Prefix != "/" && i < alikeFrom {
			pending = append(pending, refuseOtherSpellings(rule))
		}
	}
	return append(all, pending...)
}

// startOfSameAccess returns the position from which all rules have the same access rules. A spelling that misses one of those gains nothing.
func startOfSameAccess(rules []*Rule) int {
	start := len(rules) - 1
	for start > 0 && rules[start].hasAccessOf(rules[start-1]) && rules[start-1].hasAccessOf(rules[start]) {
		start--
	}
	return start
}

// sameRank reports whether two matches may be spellings of each other, as /login and /login/ are.
// Both come before the refusals of either, so that a config can name both.
func sameRank(a, b Match) bool {
	return a.Regex == "" && b.Regex == "" && len(a.Prefix) == len(b.Prefix)
}

// refuseOtherSpellings returns the refusal that follows a guarded rule, and takes what only a backend would count as the rule's.
func refuseOtherSpellings(guarded *Rule) *Rule {
	match := guarded.Match
	match.Path = ""
	match.Prefix = ""
	match.Regex = looseSpelling(guarded.Match)
	return newRefusal(guarded, match, "a backend may read it as "+guarded.Match.String()+", which has an access rule")
}

// maxSpellingsInRefusal bounds the size of one refusal. With more guarded paths than this, it refuses unclear segments under any path.
const maxSpellingsInRefusal = 16

// refuseUnclearSegments returns the refusal that goes before a regex which lacks the access rules of later rules, or nil.
// Without it, an opt-out for .*\.css would take /admin/users;.css. A path or a prefix needs none: what it takes stays within it.
func refuseUnclearSegments(rule *Rule, guardedLater []*Rule) *Rule {
	if rule.Match.Regex == "" {
		return nil
	}
	start, takesAllAfter := regexStart(rule.Match.Regex)
	if takesAllAfter {
		return nil
	}

	var lost []*Rule
	for _, guarded := range guardedLater {
		own, its := strings.ToLower(start), strings.ToLower(guarded.pathStart())
		if (strings.HasPrefix(own, its) || strings.HasPrefix(its, own)) && !rule.hasAccessOf(guarded) {
			lost = append(lost, guarded)
		}
	}
	if len(lost) == 0 {
		return nil
	}

	targets := []string{unclearSegments}
	if len(lost) <= maxSpellingsInRefusal {
		var spellings []string
		for _, guarded := range lost {
			spellings = append(spellings, "(?:"+looseSpelling(guarded.Match)+")")
		}
		targets = append(targets, "(?:"+strings.Join(spellings, "|")+")"+anyQuery)
	}
	reason := "it fits " + rule.Match.String() + ", but a backend may read it as another path, which has an access rule"
	return newRefusal(lost[0], rule.Match, reason, targets...)
}
