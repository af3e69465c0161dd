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
	t.uncountProcess(notice)
	if n != nil && len(n.streams) == 0 && n.Process == notice.Process {
		t.removeUnlessShared(n, "it said that it had stopped, and left the roster")
	}
	return nil
}

func (t *Tracker) markStopping(n *node, process string) {
	for _, s := range n.streams {
		s.stopping = s.stopping || s.process == process
	}
}

// uncountProcess takes a process that has stopped out of the counts of its id.
func (t *Tracker) uncountProcess(notice Notice) {
	for address, count := range t.counts[notice.ID] {
		i := slices.Index(count.Names, notice.Process)
		if i < 0 || count.Group != notice.Group {
			continue
		}
		count.Names = slices.Delete(slices.Clone(count.Names), i, i+1)
		count.Processes--
		count.Routes = "" // They may have been this process's.
		if count.Processes == 0 {
			delete(t.counts[notice.ID], address)
		}
		t.rosterRevision++
	}
	t.dropPlainCount(notice.ID)
}
