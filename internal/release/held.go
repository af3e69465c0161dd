package release

// A proxy is held if its config came from another store, and this store may not take it over. It is sent nothing.
const (
	// HeldReason describes a held proxy.
	HeldReason = "it has another store's config, and is sent nothing"
	// HeldRemedy says what to do about held proxies.
	HeldRemedy = `Bring the other store back with "controlplane restore". ` +
		`Or switch each service to the side that is running, and take the proxies over with "controlplane nodes adopt".`
)

// HeldFrom records that the stream is sent nothing, because its proxy has the config of another store. "" ends the hold.
func (s *Stream) HeldFrom(store string) {
	t, n := s.tracker, s.node
	t.mu.Lock()
	defer t.mu.Unlock()

	t.lastEvent = now()
	s.otherStore = store
	if current := n.heldFrom(); n.OtherStore != current {
		n.OtherStore = current
		t.rosterRevision++
	}

	for _, tr := range t.releases {
		if store != "" {
			tr.waitFor(n)
		}
		tr.observe(n, false)
	}
}

// waitFor makes a joiner a target. A release does not wait for other joiners, because those get the newest state by themselves.
func (tr *trackedRelease) waitFor(n *node) {
	row := tr.rowOf(n)
	if row != nil && !row.Target && tr.Status.Unsettled() {
		tr.edit(row, func() { row.Target = true })
	}
}

// heldFrom returns the store whose config a held proxy has, or "". For a lost proxy it is what was last known.
func (n *node) heldFrom() string {
	if len(n.streams) == 0 {
		return n.OtherStore
	}
	for _, s := range n.streams {
		if s.otherStore != "" {
			return s.otherStore
		}
	}
	return ""
}

// Held reports whether the proxy is connected, and is sent nothing because it has another store's config.
func (n Node) Held() bool { return n.Connected && n.OtherStore != "" }

// Held is like [Node.Held].
func (m Member) Held() bool { return m.Streams > 0 && m.OtherStore != "" }

// OtherStores counts the held proxies, lost ones included, by the store whose config they have.
// The function holds says whether a store's proxies are still held: a lost proxy does not learn that its store was adopted.
func (t *Tracker) OtherStores(holds func(store string) bool) map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()

	counts := map[string]int{}
	for _, n := range t.nodes {
		if n.OtherStore != "" && holds(n.OtherStore) {
			counts[n.OtherStore]++
		}
	}
	return counts
}
