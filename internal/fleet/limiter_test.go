package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheLimiterKeepsItsBounds_AndEveryRequestGetsItsTurn(t *testing.T) {
	for _, queues := range []int{1, 30, 3000} {
		synctest.Test(t, func(t *testing.T) {
			var l limiter
			var running sync.WaitGroup
			var inFlight, patient, served atomic.Int32
			limit := min(maxSlots, queues*maxShare)
			random := rand.New(rand.NewPCG(1, uint64(queues)))
			for i := range 8000 {
				timeout := time.Hour
				if random.IntN(4) == 0 {
					timeout = time.Duration(random.IntN(2000)) * time.Millisecond
				} else {
					patient.Add(1)
				}
				running.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), timeout)
					defer cancel()
					release, err := l.acquire(ctx, fmt.Sprint(i%queues))
					if err != nil {
						return
					}
					assert.LessOrEqual(t, int(inFlight.Add(1)), limit)
					time.Sleep(time.Second)
					inFlight.Add(-1)
					release()
					if timeout == time.Hour {
						served.Add(1)
					}
				})
			}
			running.Wait()
			assert.Equal(t, patient.Load(), served.Load())
			assert.Empty(t, l.queues)
			assert.Zero(t, l.inFlight)
		})
	}
}
