package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/certs/certstest"
)

// metricShape is what the reference must say of a metric, besides its meaning.
type metricShape struct{ kind, labels string }

func TestTheMetricsReferenceHasEachMetricWithItsTypeAndLabels(t *testing.T) {
	s := newSite(t)
	s.receiver("hook")
	s.install("www", certstest.NewCA(t).Issue(t, "www.test"))
	// Some metrics appear only with a certificate, a receiver or a service.
	s.serve(`
listeners: [{name: main, address: $main, tls: [{cert: www.crt, key: www.key}]}]
notify: [{url: "http://$hook"}]
services: {book: {initial: blue, backends: {blue: {static: [$blue]}, green: {static: [$green]}}}}
`)

	assert.Equal(t, exportedMetrics(t, s.ok("GET /metrics").body), documentedMetrics(t))
}

func exportedMetrics(t *testing.T, scrape string) map[string]metricShape {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(scrape))
	require.NoError(t, err)

	shapes := map[string]metricShape{}
	for name, family := range families {
		if !strings.HasPrefix(name, "controlplane_") {
			continue
		}
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, "`"+label.GetName()+"`")
		}
		slices.Sort(labels)
		shapes[name] = metricShape{kind: strings.ToLower(family.GetType().String()), labels: strings.Join(labels, ", ")}
	}
	require.NotEmpty(t, shapes)
	return shapes
}

func documentedMetrics(t *testing.T) map[string]metricShape {
	page, err := os.ReadFile("../../docs/metrics.md")
	require.NoError(t, err)

	row := regexp.MustCompile("(?m)^\\| `(controlplane_\\w+)` \\| (\\w+) \\|([^|]*)\\| \\S")
	shapes := map[string]metricShape{}
	for _, cells := range row.FindAllStringSubmatch(string(page), -1) {
		shapes[cells[1]] = metricShape{kind: cells[2], labels: strings.TrimSpace(cells[3])}
	}
	return shapes
}
