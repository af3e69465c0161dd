package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	metricsv3 "github.com/envoyproxy/go-control-plane/envoy/service/metrics/v3"
	"google.golang.org/protobuf/proto"

	"example.com/controlplane/internal/spec"
)

// Sample is one Envoy's stats at one moment, by name. Envoy leaves out those that it has never used.
type Sample struct {
	Values    map[string]float64
	Latencies map[string]spec.Latency
	// Running is true if the latencies are totals since Envoy started. Otherwise they cover the time since the previous sample.
	Running bool
}

func newSample() Sample {
	return Sample{Values: map[string]float64{}, Latencies: map[string]spec.Latency{}}
}

const latencyStat = "upstream_rq_time"

// SinkSample decodes a message of Envoy's metrics sink.
func SinkSample(data []byte) (Sample, error) {
	var message metricsv3.StreamMetricsMessage
	if err := proto.Unmarshal(data, &message); err != nil {
		return Sample{}, err
	}

	s := newSample()
	for _, family := range message.GetEnvoyMetrics() {
		name := family.GetName()
		for _, metric := range family.GetMetric() {
			if metric.GetHistogram() == nil {
				s.Values[name] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue() // Only one of the two is set.
				continue
			}
			if !strings.HasSuffix(name, latencyStat) {
				continue
			}
			var h histogram
			for _, bucket := range metric.GetHistogram().GetBucket() {
				h.addBucket(bucket.GetUpperBound(), int64(bucket.GetCumulativeCount()))
			}
			h.addBucket(0, int64(metric.GetHistogram().GetSampleCount())) // The requests above the last bound.
			s.Latencies[name] = h.Latency
		}
	}
	return s, nil
}

// histogram converts Envoy's cumulative buckets, where each count includes all earlier buckets.
type histogram struct {
	spec.Latency
	lowerBound time.Duration // The upper bound of the previous bucket.
	counted    int64
}

// addBucket records the requests that are new in a bucket, at the bucket's lower bound.
func (h *histogram) addBucket(upperBoundMillis float64, cumulative int64) {
	h.Record(h.lowerBound, max(0, cumulative-h.counted))
	h.lowerBound = time.Duration(upperBoundMillis * float64(time.Millisecond))
	h.counted = cumulative
}

// adminStats is the reply of the admin's /stats.
type adminStats struct {
	Stats []struct {
		Name       string
		Value      any // A number, or a string for a text readout.
		Histograms []struct {
			Name    string
			Buckets []struct {
				Bound      float64 `json:"upper_bound"`
				Cumulative int64
			}
		}
	}
}

// AdminSample reads the stats of some clusters from the admin at origin, which must be the node's own.
func AdminSample(ctx context.Context, origin, node string, clusters []string) (Sample, error) {
	filter := listenerStats
	for _, cluster := range clusters {
		filter += `|^cluster\.` + regexp.QuoteMeta(cluster) + `\.`
	}

	var reply adminStats
	err := withAdmin(ctx, origin, node, func(a admin) error {
		status, body, err := a.fetch("/stats?usedonly&format=json&histogram_buckets=cumulative&filter=" + url.QueryEscape(filter))
		if err != nil {
			return err
		}
		if status != http.StatusOK || json.Unmarshal(body, &reply) != nil {
			return fmt.Errorf("%s answered %d, and not with Envoy's stats", origin, status)
		}
		return nil
	})
	if err != nil {
		return Sample{}, err
	}
	return reply.sample(), nil
}

func (a adminStats) sample() Sample {
	s := newSample()
	s.Running = true
	for _, stat := range a.Stats {
		if value, ok := stat.Value.(float64); ok {
			s.Values[stat.Name] = value
		}
		for _, named := range stat.Histograms {
			var h histogram
			for _, bucket := range named.Buckets {
				h.addBucket(bucket.Bound, bucket.Cumulative)
			}
			s.Latencies[named.Name] = h.Latency
		}
	}
	return s
}
