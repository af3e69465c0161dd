package release

// Census counts the proxies of one group.
type Census struct {
	Connected int `json:"connected"`
	InSync    int `json:"in_sync"`
	Rejecting int `json:"rejecting" doc:"Their last reply for some type was a NACK."`
	Lost      int `json:"lost"`
	Held      int `json:"held,omitempty" doc:"They are connected, have another store's config, and are sent nothing."`
}

// Add counts another group in.
func (c *Census) Add(other Census) {
	c.Connected += other.Connected
	c.InSync += other.InSync
	c.Rejecting += other.Rejecting
	c.Lost += other.Lost
	c.Held += other.Held
}

// Census counts the roster. The function key says what to count a view under.
func (t *Tracker) Census(desired Desired, key func(view string) string) map[string]Census {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := map[string]Census{}
	for _, n := range t.nodes {
		census := all[key(n.View())]
		switch {
		case len(n.streams) == 0:
			census.Lost++
		case n.OtherStore != "":
			census.Held++
		case n.inSync(desired(n.View())):
			census.InSync++
		case n.rejecting():
			census.Rejecting++
		}
		if len(n.streams) > 0 {
			census.Connected++
		}
		all[key(n.View())] = census
	}
	return all
}
