package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"example.com/controlplane/internal/release"
)

// BenchmarkApply adds 100 and 1,000 services to a real Envoy in turn, each time
// on a new site, and reports the medians of three rounds and their ratios.
func BenchmarkApply(b *testing.B) {
	samples := map[release.Stage]map[int][]time.Duration{release.Cached: {}, release.Acked: {}, release.Verified: {}}
	for b.Loop() {
		for range 3 {
			for _, count := range []int{100, 1000} {
				s, envoys := running(b, book, "a")
				config := s.expand(manyServices(count))
				start := time.Now()
				r := s.send(200, "PUT /config?wait=verified&timeout=2m", config)
				for stage, byCount := range samples {
					byCount[count] = append(byCount[count], r.Step(stage).At.Sub(start))
				}
				envoys[0].kill()
				s.server.kill()
			}
		}
	}
	for stage, byCount := range samples {
		compare(b, string(stage), byCount, 100, 1000)
	}
}

// BenchmarkStages switches one real Envoy with each wait in turn, and reports the medians of 101 and their ratio.
func BenchmarkStages(b *testing.B) {
	s, _ := running(b, book, "a")
	var acked, verified []time.Duration
	timed := func(call string) time.Duration {
		start := time.Now()
		s.ok(call)
		took := time.Since(start)
		s.ok("GET /releases/latest?wait=verified")
		return took
	}
	for b.Loop() {
		for range 101 {
			acked = append(acked, timed("POST /switch?backend=green&wait=acked"))
			verified = append(verified, timed("POST /switch?backend=blue&wait=verified"))
		}
	}
	b.ReportMetric(median(acked), "acked-ms")
	b.ReportMetric(median(verified), "verified-ms")
	b.ReportMetric(median(verified)/median(acked), "ratio")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkTrial switches one real Envoy between sides of 1, 10 and 100 instances, with and without the trial in turn.
// It reports the medians of 21 switches until verified, and their ratio.
func BenchmarkTrial(b *testing.B) {
	for _, count := range []int{1, 10, 100} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s := newSite(b)
			_, source := s.instances(count)
			s.serve("edition: 2" + strings.Replace(book, "static: [$green]", source, 1))
			s.fleet("a")
			timed := func(query string) time.Duration {
				start := time.Now()
				s.ok(switchTo("green", "wait=verified", query))
				took := time.Since(start)
				s.ok(switchTo("blue", "wait=verified", "force=true")) // Blue has one instance.
				return took
			}

			var tried, untried []time.Duration
			for b.Loop() {
				for range 21 {
					tried = append(tried, timed("force=false"))
					untried = append(untried, timed("force=true"))
				}
			}
			b.ReportMetric(median(untried), "without-ms")
			b.ReportMetric(median(tried), "with-ms")
			b.ReportMetric(median(tried)/median(untried), "ratio")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func median(all []time.Duration) (milliseconds float64) {
	return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() * 1000
}

// compare reports the medians at two sizes, and their ratio.
func compare(b *testing.B, name string, bySize map[int][]time.Duration, small, large int) {
	b.ReportMetric(median(bySize[small]), fmt.Sprint(name, "-", small, "-ms"))
	b.ReportMetric(median(bySize[large]), fmt.Sprint(name, "-", large, "-ms"))
	b.ReportMetric(median(bySize[large])/median(bySize[small]), name+"-ratio")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkInstances gives a real Envoy one backend of 1,000 and of 10,000 simulated instances, which send a
// heartbeat every 3 s. One more joins each second. It reports the delay until the ACK, and the server's CPU a second.
func BenchmarkInstances(b *testing.B) {
	delays, cpu := map[int][]time.Duration{}, map[int][]time.Duration{}
	for b.Loop() {
		for _, count := range []int{1000, 10_000} {
			s, envoys := running(b, from("static: [$blue]", "registry: web"), "a")
			s.client.Transport = &http.Transport{MaxIdleConnsPerHost: 32}
			call := func(n int) string {
				return fmt.Sprintf("PUT /registry/web/%d?address=127.1.%d.%d:9", n, n/250, n%250+1)
			}
			ctx, stop := context.WithCancel(b.Context())
			pace := rate.NewLimiter(rate.Limit(count/3), 20)
			var beats atomic.Int64
			var senders sync.WaitGroup
			for range 16 {
				senders.Go(func() {
					for pace.Wait(ctx) == nil {
						_, _ = s.try(call(int(beats.Add(1))%count), "")
					}
				})
			}
			s.awaitReady("green", count)
			s.ok(call(0) + "&wait=acked")
			began, used, sent := time.Now(), s.cpu(), beats.Load()
			for i, tick := 0, time.Tick(time.Second); i < 7; i++ {
				<-tick
				start := time.Now()
				s.ok(call(count+i) + "&wait=acked")
				if acked := s.node("a").Types["eds"].AckedAt; acked != nil { // Otherwise a later list is on its way.
					delays[count] = append(delays[count], acked.Sub(start))
				}
			}
			seconds := time.Since(began).Seconds()
			cpu[count] = append(cpu[count], time.Duration((s.cpu()-used)/seconds*float64(time.Second)))
			require.InEpsilon(b, count/3, float64(beats.Load()-sent)/seconds, 0.2, "the heartbeats fell behind")
			stop()
			senders.Wait()
			envoys[0].kill()
			s.server.kill()
		}
	}
	compare(b, "acked", delays, 1000, 10_000)
	compare(b, "cpu", cpu, 1000, 10_000)
}

// cpu returns the seconds that the server has used.
func (s *site) cpu() (seconds float64) {
	_, rest, _ := strings.Cut(s.ok("GET /metrics").body, "\nprocess_cpu_seconds_total ")
	_, err := fmt.Sscan(rest, &seconds)
	require.NoError(s.t, err)
	return seconds
}
