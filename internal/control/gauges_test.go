package control_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
)

// gaugesOf scrapes one metric, and returns its values by their labels' values, which are in the order of the labels' names.
func gaugesOf(s *sim.Site, name string) map[string]float64 {
	families, err := s.Metrics.Gather()
	require.NoError(s.T, err)

	values := map[string]float64{}
	for _, family := range families {
		if family.GetName() != "controlplane_"+name {
			continue
		}
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			values[strings.Join(labels, " ")] = metric.GetGauge().GetValue()
		}
	}
	return values
}

func TestTheRollbackMetricSaysWorksOnlyOnAFreshCheck(t *testing.T) {
	sim.Run(t, sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
		is := func(state string) func() bool {
			return func() bool { return gaugesOf(s, "service_rollback")["book "+state] == 1 }
		}
		assert.True(t, is("none")())

		s.MustSwitch("book", "green")
		assert.Equal(t, map[string]float64{"blue book": 0, "green book": 100}, gaugesOf(s, "backend_weight_percent"))
		assert.Equal(t, map[string]float64{"blue book": 1, "green book": 1}, gaugesOf(s, "backend_ready_instances"))
		s.Eventually("blue has passed a check", is("works"))

		time.Sleep(time.Second) // The next check is not due yet, and a query would make one.
		probes := s.Network.Probes(sim.Blue)
		gaugesOf(s, "service_rollback")
		assert.Equal(t, probes, s.Network.Probes(sim.Blue))

		s.Network.Break(sim.Blue, sim.Dead)
		s.Eventually("blue has failed a check", is("blocked"))
		s.Network.Break(sim.Blue, sim.Healthy)
		s.Eventually("blue has passed again", is("works"))

		s.Proxy("a").Kill()
		time.Sleep(11 * time.Second)
		want := map[string]float64{"book works": 0, "book blocked": 0, "book not_checked": 1, "book none": 0}
		assert.Equal(t, want, gaugesOf(s, "service_rollback"))
	})
}

func servicesWithoutProbes(count int) string {
	const service = "  s%05d: {hosts: [s%[1]d.test], initial: blue, backends: {blue: {static: [\"10.0.1.1:80\"]}, green: {static: [\"10.0.2.1:80\"]}}}\n"
	var config strings.Builder
	config.WriteString("listeners: [{name: main, address: \":8080\"}]\nservices:\n")
	for i := range count {
		fmt.Fprintf(&config, service, i)
	}
	return config.String()
}

func TestPastTheLimitTheServicesThatMatterKeepTheirSeries(t *testing.T) {
	config := servicesWithoutProbes(203) + "  zero: {hosts: [zero.test], backends: {main: {registry: nobody}}}\n"
	sim.Run(t, config, []string{"a"}, func(t *testing.T, s *sim.Site) {
		s.MustSwitch("s00202", "green")

		moved := gaugesOf(s, "service_moved_generation")
		assert.Len(t, moved, 200)
		assert.Contains(t, moved, "zero")
		assert.Contains(t, moved, "s00202")
		assert.NotContains(t, moved, "s00201")
		assert.Equal(t, map[string]float64{"": 4}, gaugesOf(s, "services_without_series"))
	})
}

func BenchmarkScrapeOf10000Services(b *testing.B) {
	s := sim.New(b)
	s.Start()
	_, err := s.Apply(servicesWithoutProbes(10_000), api.Options{})
	require.NoError(b, err)

	for b.Loop() {
		_, err := s.Metrics.Gather()
		require.NoError(b, err)
	}
}

func TestTheWeightMetricShowsACanaryThatOnlyOneGroupHas(t *testing.T) {
	sim.Run(t, sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
		s.Connect("c", "canary")
		startRollout(s, api.StartRollout{Steps: []int{10}, Waves: []string{"canary"}})
		assert.Equal(t, map[string]float64{"blue book": 100, "green book": 10}, gaugesOf(s, "backend_weight_percent"))
	})
}
