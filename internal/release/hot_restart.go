package release

import "time"

// Twins are the connected processes that have one id at one address. They may be the parent and the child of a hot restart.
type Twins struct {
	Proxy
	Since time.Time // When the newest of the id's streams opened.
}

// UnexplainedTwins returns the twins that are not known to be a hot restart, in no order.
func (t *Tracker) UnexplainedTwins() []Twins {
	t.mu.Lock()
	defer t.mu.Unlock()

	var all []Twins
	for id, counts := range t.counts {
		for _, count := range counts {
			if n := t.nodes[id]; n != nil && !count.HasParent && occurrences(n.addresses(), count.Address) > 1 {
				all = append(all, Twins{Proxy: count.Proxy, Since: n.connectedAt})
			}
		}
	}
	return all
}

// FoundParent records that one of the twins is the parent of another.
func (t *Tracker) FoundParent(twins Twins) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if count := t.counts[twins.ID][twins.Address]; count != nil {
		count.HasParent = true
		t.rosterRevision++
	}
}

// DropParent records that the parent among a stray's processes has ended. Any other process without a stream stays a stray.
func (t *Tracker) DropParent(stray Stray) {
	t.mu.Lock()
	defer t.mu.Unlock()

	count := t.counts[stray.ID][stray.Address]
	n := t.nodes[stray.ID]
	if count == nil || n == nil || !count.HasParent || count.Processes <= occurrences(n.addresses(), stray.Address) {
		return
	}
	count.HasParent = false
	count.Processes--
	t.dropPlainCount(stray.ID)
	t.rosterRevision++
}
