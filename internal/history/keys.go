package history

import (
	"fmt"
	"strconv"
	"strings"

	"example.com/controlplane/internal/store"
)

// The layout of the store. A key or a field may be added if the last release can safely ignore it.
// Any other change needs a new [store.Format] and a migration.
const (
	headKey          = "head"                        // head.Record
	configKey        = "config"                      // spec.Config
	maintenanceKey   = "maintenance"                 // spec.Maintenance
	minGenerationKey = "floor"                       // The lowest generation to use after a restore.
	rosterKey        = "roster"                      // []release.Proxy
	processesKey     = "processes"                   // []release.ProcessCount
	secretsKey       = store.LocalPrefix + "secrets" // []storedSecret
	checkupKey       = store.LocalPrefix + "checkup" // When "doctor" last tested a write.

	// A backup has no endpoints: by the time of a restore, they would be older than the proxies' own.
	shardPrefix         = store.LocalPrefix + "endpoints/" // By the shard's number: []discovery.Record.
	format1EndpointsKey = store.LocalPrefix + "endpoints"  // discovery.Checkpoint, until the first shards replace it.

	acmeHostPrefix    = store.LocalPrefix + "acme/host/"    // By host: ACMEHost.
	acmeAccountPrefix = store.LocalPrefix + "acme/account/" // By a digest of the CA's directory: a PEM key.

	// A backup has no messages, so a restore sends no old news.
	outboxPrefix    = store.LocalPrefix + "notify/outbox/"  // By a running number: []Message, those of one commit.
	queueRecordsKey = store.LocalPrefix + "notify/queues"   // A QueueRecord for each queue.
	troublesKey     = store.LocalPrefix + "notify/troubles" // See [History.Troubles].

	receiverURLsPrefix = store.LocalPrefix + "notify/urls/" // By generation: the spec.HiddenURLs of its Origin.

	// Each of these prefixes is followed by a generation.
	releasePrefix = "release/" // release.Release
	rowsPrefix    = "rows/"    // release.Rows
	planPrefix    = "plan/"    // release.Plan, while the release is open
	originPrefix  = "origin/"  // Origin
	drainPrefix   = "drain/"   // DrainResult

	rolloutPrefix = "rollout/" // By the rollout's id: rollout.Rollout.
	seriesPrefix  = "series/"  // By the rollout's id: rollout.Series.
	openPrefix    = "open/"    // By service: the id of its open rollout.
	idPrefix      = "id/"      // By a release's id: its generation.
	requestPrefix = "request/" // By a digest of an idempotency key: Request.
)

// key pads the generation, so that keys sort in its order.
func key(prefix string, generation uint64) string { return fmt.Sprintf("%s%020d", prefix, generation) }

// generations returns those that have a key under the prefix, oldest first.
func (h *History) generations(prefix string) ([]uint64, error) {
	keys, err := h.store.Keys(prefix)
	if err != nil {
		return nil, err
	}
	generations := make([]uint64, len(keys))
	for i, k := range keys {
		generations[i], err = strconv.ParseUint(strings.TrimPrefix(k, prefix), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("the store has the damaged key %q", k)
		}
	}
	return generations, nil
}
