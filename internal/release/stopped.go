package release

import "slices"

const retiredByOperator = "an operator retired it, and it left the roster"

// Retire records an operator's word that a proxy is being stopped for good, and reports whether it is off the roster now.
// A connected proxy leaves when its streams have closed. The word may be wrong, so the proxy is then followed as a stray.
func (t *Tracker) Retire(id string) (left bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()

	n := t.nodes[id]
	if n == nil {
		return false, ErrUnknownProxy
	}
	for _, s := range n.streams {
		s.retired = true
		s.stopping = true
	}
	if len(n.streams) > 0 {
		return false, nil
	}
	t.removeAsStray(n, retiredByOperator)
	return true, nil
}

// removeAsStray takes a lost proxy off the roster, though it may still serve.
func (t *Tracker) removeAsStray(n *node, why string) {
	t.count(n.Proxy, 1, false)
	t.remove(n.ID, why)
}

// SeenStopped takes a lost proxy off the roster, because the ports that it had no longer answer. It reports whether it did,
// and does nothing if the proxy has connected since it was read. Only a traffic port speaks for every process at the address.
func (t *Tracker) SeenStopped(lost Member, byTrafficPort bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()

	n := t.nodes[lost.ID]
	if n == nil || len(n.streams) > 0 || !n.connectedAt.Equal(lost.ConnectedAt) || n.Address != lost.Address {
		return false
	}
	if count := t.counts[n.ID][n.Address]; count != nil {
		if count.Processes > 1 && count.Certain && !byTrafficPort {
			return false
		}
		t.resetCount(count)
	}
	return t.removeUnlessShared(n, "its stream closed and its ports no longer answered, so it had stopped, and left the roster")
}

// removeUnlessShared takes a lost proxy off the roster, now that the process of its entry has stopped, and reports whether it did.
// If the id is known to have another process, the proxy stays lost, and its entry now stands for that one.
func (t *Tracker) removeUnlessShared(n *node, why string) bool {
	for _, count := range t.counts[n.ID] {
		if !count.Certain {
			continue
		}
		n.Address = count.Address
		n.Process = ""
		if len(count.Names) > 0 {
			n.Process = count.Names[0]
		}
		n.closed = nil // Its ACKs may be those of the process that has stopped.
		t.rosterRevision++
		return false
	}
	t.remove(n.ID, why)
	return true
}

// stopping reports whether each known process of the proxy is said to be stopping.
func (n *node) stopping() bool {
	streams := n.knownStreams()
	return len(streams) > 0 && !slices.ContainsFunc(streams, func(s *Stream) bool { return !s.stopping })
}

// Stopping reports whether a proxy is said to be stopping. Its listeners may be closed while it still has requests open.
func (t *Tracker) Stopping(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.nodes[id]
	return n != nil && n.stopping()
}
