package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

func trafficCommand() *cobra.Command {
	p := api.MeasureTraffic{Page: api.Page{Limit: api.MaxLimit}}
	cmd := &cobra.Command{
		Use:     "traffic [SERVICE]",
		Short:   "Measure each backend's requests, errors and latency",
		GroupID: Traffic,
		Args:    cobra.MaximumNArgs(1),
		Long: `Measure each backend's requests, errors and latency, from the stats of all proxies.
CUT counts the requests that were reset, timed out or hang. OPEN counts those that are still running.`,
		Example: "  controlplane traffic shop --over 10s",
	}
	cmd.Flags().DurationVar((*time.Duration)(&p.Over), "over", 2*time.Second, "how long to measure")

	return remote(cmd, func(s session) error {
		service, err := s.service()
		if err != nil {
			return err
		}
		traffic, err := s.client.Traffic(s.ctx, service.Name, p)
		if err != nil {
			return err
		}
		return s.show(traffic, func() { s.traffic(traffic) })
	})
}

func (o *output) traffic(t api.Traffic) {
	table(o, "BACKEND PER_SECOND REQUESTS ERRORS 4XX CUT OPEN P50 P99", spec.Names(t.Backends), func(backend string) []string {
		return trafficRow(backend, t.Backends[backend])
	})
	if t.Shadow != "" {
		o.linef("%s is in a shadow step, so its figures count copies of requests.", t.Shadow)
	}
	for _, node := range t.Nodes {
		if node.Problem != "" {
			o.linef("Left out: the proxy %s %s (%d of %d proxies are unknown; --json has each).",
				node.ID, node.Problem, t.Unknown, len(t.Nodes))
			break
		}
	}
}

func trafficRow(backend string, metrics *api.Figures) []string {
	if metrics == nil {
		return []string{backend, "unknown", "", "", "", "", "", "", ""}
	}
	return []string{
		backend,
		fmt.Sprintf("%.1f", metrics.PerSecond),
		fmt.Sprint(metrics.Requests),
		fmt.Sprint(metrics.Errors),
		fmt.Sprint(metrics.ClientErrors),
		fmt.Sprint(metrics.Cut),
		fmt.Sprint(metrics.Open),
		upperBound(metrics.P50),
		upperBound(metrics.P99),
	}
}

func upperBound(latency spec.Duration) string {
	if latency == 0 {
		return ""
	}
	return "<" + latency.String()
}
