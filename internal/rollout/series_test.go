package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/controlplane/internal/spec"
)

func TestASeriesStaysShortAndLosesNoRequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s Series
		var want, got Sample
		now, pace := time.Unix(1e9, 0), time.Duration(rapid.IntRange(1, 10).Draw(t, "seconds"))*time.Second
		start := now
		for i := range int64(rapid.IntRange(1, 600).Draw(t, "looks")) {
			now, want = now.Add(pace), want.plus(Sample{Requests: i, Errors: i % 3})
			s, _ = s.Add(now, Rollout{Weight: uint32(i / 100), CreatedAt: start}, Observation{Canary: spec.Metrics{Requests: i, Errors: i % 3}})
		}
		var unobserved, wantUnobserved time.Duration
		if pace > maxObservationGap {
			wantUnobserved = now.Sub(start)
		}
		for _, p := range s.Points {
			unobserved += time.Duration(p.Unobserved)
			got = got.plus(p.Canary)
		}
		require.Equal(t, want, got)
		require.Equal(t, wantUnobserved, unobserved)
		require.LessOrEqual(t, len(s.Points), maxPoints)
		require.True(t, now.Equal(s.Points[len(s.Points)-1].At))
	})
}
