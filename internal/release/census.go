package release

// Census counts the proxies of one group.
type Census struct {
	Connected int `json:"connected"`
	InSync    int `json:"in_sync"`
	Behind    int `json:"behind" doc:"They are connected, and have neither ACKed nor rejected the newest config."`
	Rejecting int `json:"rejecting" doc:"Their last reply for some type was a NACK."`
	Lost      int `json:"lost"`
	Held      int `json:"held,omitempty" doc:"They are connected, have another store's config, and are sent nothing."`
}

// Add counts another group in.
func (c *Census) Add(other Census) {
	c.Connected += other.Connected
	c.InSync += other.InSync
	c.Behind += other.Behind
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
		switch n.state(desired(n.View())) {
		case NodeLost:
			census.Lost++
		case NodeHeld:
			census.Held++
		case NodeInSync:
			census.InSync++
		case NodeRejecting:
			census.Rejecting++
		case NodeBehind:
			census.Behind++
		}
		if len(n.streams) > 0 {
			census.Connected++
		}
		all[key(n.View())] = census
	}
	return all
}
