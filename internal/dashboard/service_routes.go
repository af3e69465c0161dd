package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// shownRule is a rule with its policies as text.
type shownRule struct {
	Place    string
	Match    string
	Policies []string
}

func shownRules(rules []api.Rule) []shownRule {
	shown := make([]shownRule, len(rules))
	for i, rule := range rules {
		shown[i] = showRule(rule)
	}
	return shown
}

func showRule(rule api.Rule) shownRule {
	shown := shownRule{Place: "the service's own", Match: rule.Match, Policies: describePolicies(rule.Policies)}
	if rule.Route != nil {
		shown.Place = fmt.Sprintf("routes[%d]", *rule.Route)
	}
	if rule.Timeout > 0 {
		shown.Policies = append(shown.Policies, fmt.Sprint("timeout: ", rule.Timeout))
	}
	if rule.Retries > 0 {
		shown.Policies = append(shown.Policies, fmt.Sprint("retries: ", rule.Retries))
	}
	return shown
}

// describePolicies gives each policy as its key and its JSON. No step can fail: the policies have just been read from JSON.
func describePolicies(policies spec.Policies) []string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // The template does that.
	_ = encoder.Encode(policies)

	var values map[string]json.RawMessage
	_ = json.Unmarshal(text.Bytes(), &values)

	var lines []string
	for _, key := range spec.Names(values) {
		lines = append(lines, fmt.Sprintf("%s: %s", key, values[key]))
	}
	return lines
}

// routeQuestion is "which route would this URL take?", with its answer once it has been asked.
type routeQuestion struct {
	api.Route
	Problem string
	Answer  *api.Routing
	Rule    shownRule
	Weights *weightBar
}

func askRoute(v visit) routeQuestion {
	q := routeQuestion{Route: api.Route{
		URL:    strings.TrimSpace(v.FormValue("url")),
		Method: strings.TrimSpace(v.FormValue("method")),
		Group:  strings.TrimSpace(v.FormValue("group")),
	}}
	if q.URL == "" {
		return q
	}

	answer, err := v.client.Route(v.Context(), q.Route)
	if err != nil {
		q.Problem = err.Error()
		return q
	}

	q.Answer = &answer
	q.Weights = newWeightBar(answer.Backends)
	if answer.Policies != nil {
		q.Rule = showRule(api.Rule{Route: answer.Route, Match: answer.Match, Policies: *answer.Policies, Timeout: answer.Timeout, Retries: answer.Retries})
	}
	return q
}
