package snapshot

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/spec/spectest"
)

const policyShop = `
listeners: [{name: main, address: ":80", edge: false}]
services:
  shop:
    backends: {main: {static: ["10.0.0.1:80"]}}
    `

var policyExamples = map[string]string{
	"request-headers":  `request_headers: {set: {x-a: "100%"}, add: {x-b: b}, remove: [x-c]}`,
	"response-headers": `response_headers: {set: {x-a: "100%"}, add: {x-b: b}, remove: [x-c]}`,
	"rewrite":          "prefix: /api\n    rewrite: {prefix: /, host: app.internal}",
	"redirect":         `redirect: {scheme: https, prefix: /new, status: 308}`,
	"respond":          `respond: {file: page.html}`,
	"cors":             "cors: {origins: ['https://*.shop.test'], methods: PUT}\n    routes: [{match: {path: /a}, respond: {body: a}}]",
	"compress":         `compress: true`,
	"max-body":         "max_body: 1MiB\n    protocol: http2",
	"error-page":       `error_page: page.html`,
}

// buildWithFiles builds a config. Each file that it names has the content, or with nil is missing.
func buildWithFiles(t *testing.T, text string, content []byte) *View {
	config := spectest.Parse(t, text)
	state, err := spec.State{}.Apply(config)
	require.NoError(t, err)

	files := map[spec.Files]spec.PEM{}
	for _, secret := range config.Secrets() {
		if content != nil {
			files[secret.Files] = spec.PEM{Plain: content}
		}
	}
	set, err := Build(Input{State: state, Generation: 1, Secrets: files}, Resume(nil))
	require.NoError(t, err)
	return set.View(spec.AnyGroup)
}

func TestEachPolicyOfRequestsAndRepliesMatchesItsGoldenFile(t *testing.T) {
	for name, keys := range policyExamples {
		view := buildWithFiles(t, policyShop+keys, []byte("<p>A page</p>"))
		assertGoldenYAML(t, "policy-"+name, map[Type][]json.RawMessage{LDS: decodeResources(t, view, LDS), RDS: decodeResources(t, view, RDS)})
	}
}

func TestAPolicyChangesOnlyRoutesUnlessTheDrainIsForetold(t *testing.T) {
	for _, base := range []string{policyShop, strings.Replace(policyShop, "edge: false", "edge: true", 1)} {
		before := buildWithFiles(t, base, nil)
		for name, keys := range policyExamples {
			after := buildWithFiles(t, base+keys, []byte("page"))
			drains := len(changedNames(after.Types[LDS], before.Types[LDS])) > 0
			assert.False(t, drains && base != policyShop, "%s changes an edge listener", name)
			assert.Equal(t, drains, len(FilterWarnings(spectest.Parse(t, base), spectest.Parse(t, base+keys))) > 0, name)
		}
	}
}

func TestAMissingPageIsNotServedAsAnEmptyOne(t *testing.T) {
	routes := func(keys string) string {
		return string(decodeResources(t, buildWithFiles(t, policyShop+keys, nil), RDS)[0])
	}
	assert.Regexp(t, `"status":\s*503`, routes("respond: {file: page.html}"))
	assert.NotContains(t, routes("error_page: page.html"), errorPageKey)
}
