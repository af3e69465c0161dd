package fleet

import (
	"maps"
	"strings"
	"sync"
	"time"

	"example.com/controlplane/internal/verify"
)

const (
	// minRecentTime is the least time that recent traffic covers, once the calls have gone on for that long.
	minRecentTime = 5 * time.Second
	// maxRecentTime is the age at which readings are dropped. It is less than the time for which a read keeps a cluster measured.
	maxRecentTime = 20 * time.Second
)

// recentReadings keeps readings from one call to the next, so that a caller who polls need not wait for a measurement.
type recentReadings struct {
	mu   sync.Mutex
	kept map[string][2]timedReadings // By list of clusters: the older and the newer.
}

type timedReadings struct {
	at       time.Time
	readings []verify.Readings
}

// exchange takes the readings of now, and returns earlier ones of the same clusters. If there are none, it returns those of now.
func (r *recentReadings) exchange(clusters []string, readings []verify.Readings) timedReadings {
	now := timedReadings{at: time.Now(), readings: readings}
	isTooOld := func(t timedReadings) bool { return now.at.Sub(t.at) > maxRecentTime }
	key := strings.Join(clusters, "\x00")

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.kept == nil {
		r.kept = map[string][2]timedReadings{}
	}
	maps.DeleteFunc(r.kept, func(_ string, pair [2]timedReadings) bool { return isTooOld(pair[1]) })

	pair, known := r.kept[key]
	switch {
	case !known:
		pair = [2]timedReadings{now, now}
	case now.at.Sub(pair[1].at) >= minRecentTime:
		pair = [2]timedReadings{pair[1], now}
	}
	r.kept[key] = pair
	return pair[0]
}
