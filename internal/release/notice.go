package release

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
)

// Notice is what "controlplane envoy" says of the one process of Envoy that it runs.
// Tokens and ids can be shared, so a notice never concerns another process.
type Notice struct {
	ID, Group string
	Process   string // As in [Proxy].
	Stopped   bool   // The process has ended. Otherwise it is about to close its listeners, and to finish its open requests.
}

// ProcessName returns the name of the process that knows a secret. The roster shows the name, and a notice needs the secret.
func ProcessName(secret string) string {
	digest := sha256.Sum256([]byte(secret))
	return fmt.Sprintf("%x", digest[:12])
}

// ErrStreamOpen refuses the notice that a process has stopped. The end of its stream may still be on its way.
var ErrStreamOpen = errors.New("the process still has an xDS stream")

// Notify takes a notice. It ignores one about a process that it does not know, so a notice may be repeated.
func (t *Tracker) Notify(notice Notice) error {
	t.mu.Lock()
	defer t.mu.Unlock()

	n := t.nodes[notice.ID]
	if n != nil && n.Group != notice.Group {
		n = nil
	}
	if !notice.Stopped {
		if n != nil {
			t.markStopping(n, notice.Process)
		}
		return nil
	}

	if n != nil && slices.ContainsFunc(n.streams, func(s *Stream) bool { return s.process == notice.Process }) {
		return ErrStreamOpen
	}
	counted := t.uncountProcess(notice)
	if n != nil && len(n.streams) == 0 && (counted || n.Process == notice.Process) {
		t.removeUnlessShared(n, notice.Process)
	}
	return nil
}

func (t *Tracker) markStopping(n *node, process string) {
	for _, s := range n.streams {
		s.stopping = s.stopping || s.process == process
	}
}

// stopping reports whether each known process of the proxy has said that it is closing its listeners.
func (n *node) stopping() bool {
	streams := n.knownStreams()
	return len(streams) > 0 && !slices.ContainsFunc(streams, func(s *Stream) bool { return !s.stopping })
}

// Stopping reports whether a proxy has said that it is closing its listeners. It may still have requests open.
func (t *Tracker) Stopping(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.nodes[id]
	return n != nil && n.stopping()
}

// uncountProcess takes a process that has stopped out of the counts of its id, and reports whether it was in them.
func (t *Tracker) uncountProcess(notice Notice) (counted bool) {
	for address, count := range t.counts[notice.ID] {
		i := slices.Index(count.Names, notice.Process)
		if i < 0 || count.Group != notice.Group {
			continue
		}
		counted = true
		count.Names = slices.Delete(slices.Clone(count.Names), i, i+1)
		count.Processes--
		count.Routes = "" // They may have been this process's.
		if count.Processes == 0 {
			delete(t.counts[notice.ID], address)
		}
		t.rosterRevision++
	}
	t.dropPlainCount(notice.ID)
	return counted
}

// removeUnlessShared takes a lost proxy off the roster, now that one of its processes has stopped.
// If the id is known to have another process, the proxy stays lost, and its entry now stands for that one.
func (t *Tracker) removeUnlessShared(n *node, stopped string) {
	if n.Process != stopped {
		return
	}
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
		return
	}
	t.remove(n.ID, "it said that it had stopped, and left the roster")
}
