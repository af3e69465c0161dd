package spec

import (
	"reflect"
	"slices"
	"sync"
)

// derived keeps what is worked out from a sealed config. Validation, the builder and the warnings all ask for the same rules.
type derived struct {
	of *Config // A copy of the config may have been changed, and must not use this.

	rules   memo[[]*Rule]          // By service.
	written memo[RuleTable]        // By listener.
	tables  memo[RuleTable]        // By listener.
	takers  memo[map[string]*Rule] // By listener.
	secrets memo[[]Secret]         // It has one entry.
}

// Seal declares that a config will not change any more, so that its rules need to be worked out only once.
// Call it before the config is shared.
func (c *Config) Seal() {
	if c != nil {
		c.derived = &derived{of: c}
	}
}

// known returns what has been worked out from the config. If the config is not sealed, that is nothing.
func (c *Config) known() *derived {
	if c.derived == nil || c.derived.of != c {
		return &derived{}
	}
	return c.derived
}

// knownOn is [Config.known] for a question about a listener, which may be from another config and have the same name as one here.
func (c *Config) knownOn(l Listener) *derived {
	isSame := func(own Listener) bool { return own.Name == l.Name && reflect.DeepEqual(own, l) }
	if !slices.ContainsFunc(c.Listeners, isSame) {
		return &derived{}
	}
	return c.known()
}

// memo is safe for concurrent use. Callers that come together may each compute a value, and all get the first.
type memo[V any] struct{ values sync.Map }

func (m *memo[V]) get(key string, compute func() V) V {
	value, found := m.values.Load(key)
	if !found {
		value, _ = m.values.LoadOrStore(key, compute())
	}
	return value.(V)
}
