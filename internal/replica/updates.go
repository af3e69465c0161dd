package replica

import (
	"context"
	"encoding/gob"
	"errors"
	"maps"
	"net/http"
	"time"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/snapshot"
)

// followerState is what a follower has been sent so far.
type followerState struct {
	resources  resourcesByKey
	proven     map[string]*snapshot.View
	tokens     *tokens // Nil before the first update.
	replicasAt time.Time
}

// write keeps the follower up to date. A slow follower skips sets, and delays nobody.
func (k *link) write(ctx context.Context, w http.ResponseWriter) error {
	updates := gob.NewEncoder(w)
	tick := time.Tick(updateInterval)
	var state followerState
	var previous update
	for {
		u, setReplaced := k.nextUpdate(&state)
		if u.hasNews(previous) {
			if err := errors.Join(updates.Encode(u), http.NewResponseController(w).Flush()); err != nil {
				return err
			}
		}
		previous = u

		select {
		case <-ctx.Done():
			return nil
		case <-setReplaced:
		case <-k.connectReplies.notEmpty:
		case <-tick:
		}
	}
}

// nextUpdate returns what the follower lacks, and adds that to state. The channel is closed when there is a newer set.
func (k *link) nextUpdate(state *followerState) (update, <-chan struct{}) {
	// The order matters: first the connect replies, then the lease, then the set. If the lease
	// is valid, the set is then at least as new as any that those proxies can have seen.
	u := update{Welcomes: k.connectReplies.take(), Measuring: k.Measuring()}
	if err := k.LeaseErr(); err != nil {
		u.Doubt = err.Error()
	}
	set, setReplaced := k.Cache().Set()

	proven := k.Proven()
	if set != nil {
		previous := k.sent.Swap(set)
		if set != previous || !maps.Equal(proven, state.proven) {
			u.Serving, state.resources = pack(set, proven, state.resources)
			state.proven = proven
		}
	}
	if records := k.replica.Keyring.Records(); state.lacksTokens(records) {
		u.Tokens = &tokens{Records: records}
		state.tokens = u.Tokens
	}
	if time.Since(state.replicasAt) > statusInterval {
		u.Replicas = k.replicas()
		state.replicasAt = time.Now()
	}
	return u, setReplaced
}

// lacksTokens reports whether the follower must be sent the keyring's records.
// The keyring makes a new slice at each change, so it is enough to compare addresses.
func (s *followerState) lacksTokens(records []access.Record) bool {
	if s.tokens == nil {
		return true
	}
	if len(records) == 0 {
		return false
	}
	return len(s.tokens.Records) == 0 || &records[0] != &s.tokens.Records[0]
}
