package release

import (
	"cmp"
	"slices"
	"time"
)

const (
	// maxCountedIDs bounds the ids that have a [ProcessCount].
	maxCountedIDs = 1000
	// maxNames bounds the names in one count, which a proxy that keeps crashing would add to without end.
	maxNames = 64
)

// ProcessCount is how many processes of Envoy have used one id from one address at once. The roster has one entry
// for an id, so a count is kept where that entry could hide a process: for a shared id, for an address that
// an id has left, and for a proxy that has left the roster. Its JSON form is stored.
type ProcessCount struct {
	Proxy
	Processes int `json:"processes"`
	// Names are those of the processes that have one: see [Proxy.Process].
	Names []string `json:"names,omitempty"`
	// Certain is true if the id is known to have had several processes. Otherwise one process may just have reconnected.
	Certain bool `json:"certain,omitempty"`
	// HasParent is true if one of the processes is known to be the parent of another, in a hot restart.
	HasParent bool `json:"has_parent,omitempty"`
	// Routes is the version of the routes that were last sent on the stream that closed last, while one is missing.
	Routes string `json:"routes,omitempty"`

	since time.Time // When that stream closed.
}

// Stray is a process of Envoy that has no xDS stream, and may still serve its old routes.
// Unlike a lost proxy it has no entry of its own on the roster.
type Stray struct {
	Proxy
	Since     time.Time
	Certain   bool   // As in [ProcessCount].
	HasParent bool   // Likewise.
	Routes    string // The version of its routes; empty if that is not known.
	// Siblings are the addresses of the connected processes that have its id.
	Siblings []string
}

// Strays returns the strays, in order of id and address.
func (t *Tracker) Strays() []Stray {
	t.mu.Lock()
	defer t.mu.Unlock()

	var strays []Stray
	for id, counts := range t.counts {
		var siblings []string
		if n := t.nodes[id]; n != nil {
			if len(n.streams) == 0 {
				continue // It is lost, and the roster holds everything up for it.
			}
			siblings = n.addresses()
		}
		for _, count := range counts {
			if count.Processes > occurrences(siblings, count.Address) {
				strays = append(strays, Stray{
					Proxy: count.Proxy, Since: count.since, Certain: count.Certain, HasParent: count.HasParent, Routes: count.Routes, Siblings: siblings,
				})
			}
		}
	}
	slices.SortFunc(strays, func(a, b Stray) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Address, b.Address)) })
	return strays
}

// CountsProcesses reports whether an id may have strays.
func (t *Tracker) CountsProcesses(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[id] != nil
}

// DropStray records that a stray is gone. It does nothing if another stream has closed at that address since.
func (t *Tracker) DropStray(stray Stray) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if count := t.counts[stray.ID][stray.Address]; count != nil && count.since.Equal(stray.Since) {
		t.resetCount(count)
	}
}

// resetCount lowers a count to the processes that are connected, and reports whether it was higher.
func (t *Tracker) resetCount(count *ProcessCount) bool {
	var connected []*Stream
	if n := t.nodes[count.ID]; n != nil {
		connected = n.processes()
	}
	before := count.Processes
	count.Processes = 0
	count.Names = nil
	for _, s := range connected {
		if s.address == count.Address {
			count.Processes++
			count.addName(s.process)
		}
	}
	count.HasParent = count.HasParent && count.Processes == before
	if count.Processes == 0 {
		delete(t.counts[count.ID], count.Address)
	}
	t.dropPlainCount(count.ID)
	t.rosterRevision++
	return count.Processes < before
}

// dropPlainCount stops counting an id whose entry on the roster says it all.
func (t *Tracker) dropPlainCount(id string) {
	counts, counted := t.counts[id]
	if !counted {
		return
	}
	plain := len(counts) == 0
	if n := t.nodes[id]; n != nil && len(counts) == 1 && len(n.streams) == 1 {
		only := counts[n.streams[0].address]
		plain = only != nil && only.Processes == 1
	}
	if plain {
		delete(t.counts, id)
		t.rosterRevision++
	}
}

// countNewStream updates the counts of a node whose newest stream has just opened. It had the entry before until then.
func (t *Tracker) countNewStream(n *node, before Proxy, returning bool) {
	if n.Client {
		return // A gRPC client has a stream for each service, and nothing can be asked of it.
	}
	if count := t.counts[n.ID][n.Address]; count != nil && occurrences(n.addresses(), n.Address) >= count.Processes {
		count.Routes = ""
		t.rosterRevision++
	}
	if len(n.streams) == 1 {
		replaced := before.Process != "" && n.Process != "" && before.Process != n.Process
		if before.ID != "" && (before.Address != n.Address || replaced) {
			t.count(before, 1, false)
		}
		if n.Process != "" && t.counts[n.ID][n.Address] != nil {
			t.count(n.Proxy, 1, false)
		}
		t.dropPlainCount(n.ID)
		return
	}

	addresses := n.addresses()
	for _, s := range n.processes() {
		proxy := n.Proxy
		proxy.Address = s.address
		proxy.Process = s.process
		t.count(proxy, occurrences(addresses, s.address), !returning)
	}
}

// countReply takes a reply on any but the newest stream of an id as proof that the id has several processes.
func (t *Tracker) countReply(s *Stream) {
	if streams := s.node.streams; len(streams) > 1 && s != streams[len(streams)-1] {
		for _, count := range t.counts[s.node.ID] {
			t.count(count.Proxy, 1, true)
		}
	}
}

func (t *Tracker) countClosedStream(s *Stream) {
	if count := t.counts[s.node.ID][s.address]; count != nil {
		count.since = now()
		count.Routes = s.state("rds").last.Version
		t.rosterRevision++
	}
}

// count raises the count of a proxy's id and address to at least the given one.
func (t *Tracker) count(proxy Proxy, processes int, certain bool) {
	if proxy.Client {
		return
	}
	if t.counts[proxy.ID] == nil {
		if len(t.counts) >= maxCountedIDs {
			t.dropOldestCount()
		}
		t.counts[proxy.ID] = map[string]*ProcessCount{}
	}

	count := t.counts[proxy.ID][proxy.Address]
	if count == nil {
		count = &ProcessCount{Proxy: proxy, since: now()}
		count.Process = "" // It is among the names.
		t.counts[proxy.ID][proxy.Address] = count
	}
	if count.addName(proxy.Process) {
		processes = max(processes, len(count.Names))
		t.rosterRevision++
	}
	if processes > count.Processes || (certain && !count.Certain) {
		count.Processes = max(count.Processes, processes)
		count.Certain = count.Certain || certain
		t.rosterRevision++
	}
}

// addName reports whether the name is a new one.
func (c *ProcessCount) addName(name string) bool {
	if name == "" || slices.Contains(c.Names, name) {
		return false
	}
	kept := c.Names[max(0, len(c.Names)+1-maxNames):]
	c.Names = append(slices.Clone(kept), name) // A copy of the count may be on its way to the store.
	return true
}

func (t *Tracker) dropOldestCount() {
	var oldest *ProcessCount
	for _, counts := range t.counts {
		for _, count := range counts {
			if oldest == nil || count.since.Before(oldest.since) {
				oldest = count
			}
		}
	}
	delete(t.counts, oldest.ID)
}

func (t *Tracker) allCounts() []ProcessCount {
	all := []ProcessCount{}
	for _, counts := range t.counts {
		for _, count := range counts {
			all = append(all, *count)
		}
	}
	return all
}

// ResumeCounts takes the stored counts. Call it before any proxy connects.
func (t *Tracker) ResumeCounts(counts []ProcessCount) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, count := range counts {
		if t.counts[count.ID] == nil {
			t.counts[count.ID] = map[string]*ProcessCount{}
		}
		count.since = now()
		t.counts[count.ID][count.Address] = &count
	}
}

// processes returns an open stream of each connected process. One that has reconnected can have two for a while.
func (n *node) processes() []*Stream {
	var streams []*Stream
	for i, s := range n.streams {
		hasNewer := s.process != "" && slices.ContainsFunc(n.streams[i+1:], func(newer *Stream) bool { return newer.process == s.process })
		if !hasNewer {
			streams = append(streams, s)
		}
	}
	return streams
}

// addresses returns the address of each connected process.
func (n *node) addresses() []string {
	var addresses []string
	for _, s := range n.processes() {
		addresses = append(addresses, s.address)
	}
	return addresses
}

func occurrences(addresses []string, address string) (count int) {
	for _, other := range addresses {
		if other == address {
			count++
		}
	}
	return count
}
