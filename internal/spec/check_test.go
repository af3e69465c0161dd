package spec_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

func withChecks(checks string) string {
	return `
listeners: [{name: main, address: ":80"}]
services:
  shop: {initial: blue, backends: {blue: {static: ["10.0.0.1:80"]}, green: {static: ["10.0.0.2:80"]}}, guard: {checks: [` + checks + `]}}`
}

func TestABadCheckIsRefusedWithoutQuotingItsURL(t *testing.T) {
	for checks, want := range map[string]string{
		`{name: a}`:                                                    "takes either",
		`{name: a, url: "http://a", query: up}`:                        "takes either",
		`{name: a, prometheus: "http://a", query: up}`:                 "needs max or min",
		`{name: a, prometheus: "http://a", max: 1}`:                    "query: is required",
		`{name: a, prometheus: "http://a", query: up, max: NaN}`:       "is not a number",
		`{name: a, prometheus: "http://a", query: up, min: 2, max: 1}`: "no value could pass",
		`{name: a, prometheus: "u:hunter2@a", query: up, max: 1}`:      "must be an http or https URL",
		`{name: a, url: "http://a/hunter2/{side}"}`:                    "not filled in",
		`{name: a, url: "http://a"}, {name: A, url: "http://a"}`:       "already used",
	} {
		_, err := spec.Parse("config", []byte(withChecks(checks)))
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestACheckIsFilledInAsText(t *testing.T) {
	checks := spectest.Parse(t, withChecks(`{name: a, prometheus: "http://a", query: 'x{service="{service}"}[{window}]', min: 0, max: 5%},
    {name: b, url: "http://a/{backend}?s={service}"}`)).Services["shop"].Checks()

	assert.Equal(t, `x{service="a+b"}[95s]`, checks[0].For("a+b", "50%", 95500*time.Millisecond).Query)
	assert.Equal(t, "http://a/50%25?s=a%2Bb", checks[1].For("a+b", "50%", 0).URL)
	assert.Equal(t, []spec.Threshold{0, 0.05}, []spec.Threshold{*checks[0].Min, *checks[0].Max})
}
