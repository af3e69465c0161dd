package verify

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestATallyForgetsNoBadAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			outcomes := rapid.SliceOfN(rapid.SampledFrom([]Outcome{Good, Good, Good, Good, BadAnswer, NoReply, OtherInstance}), 0, 40).Draw(t, "replies")
			pause := rapid.SampledFrom([]time.Duration{0, 100 * time.Millisecond, time.Second}).Draw(t, "pause")

			var tally Tally
			var routed []Outcome
			var badAt []time.Time
			for _, outcome := range outcomes {
				time.Sleep(pause)
				tally.Add(Reply{Outcome: outcome}, time.Now())
				if outcome.Routed() {
					routed = append(routed, outcome)
				}
				if outcome == BadAnswer {
					badAt = append(badAt, time.Now())
				}

				endsWithGood := func(count int) bool {
					return len(routed) >= count && !slices.Contains(routed[len(routed)-count:], BadAnswer)
				}
				require.Equal(t, (len(badAt) == 0 && endsWithGood(3)) || endsWithGood(10), tally.Passed())
				require.Equal(t, len(badAt) >= 3 && badAt[len(badAt)-1].Sub(badAt[0]) >= time.Second, tally.Failed())
				if tally.Passed() || tally.Failed() {
					return
				}
			}
		})
	})
}
