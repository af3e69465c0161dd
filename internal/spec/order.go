package spec

import "slices"

// Order is the names of all listeners before and after an apply. The order matters:
// a redirect goes to the first listener with TLS, and a probe to the first listener that serves its service.
type Order struct {
	Before []string `json:"before"`
	After  []string `json:"after"`
}

// common returns the order without the names that were added or removed.
func (o Order) common() Order {
	return Order{Before: keepOnly(o.Before, o.After), After: keepOnly(o.After, o.Before)}
}

// moved returns the names that have changed places. Adding or removing a name moves no other name.
func (o Order) moved() []string {
	common := o.common()
	var moved []string
	for i, name := range common.Before {
		if common.After[i] != name {
			moved = append(moved, name)
		}
	}
	return moved
}

func (o Order) changed() bool { return len(o.moved()) > 0 }

// revert returns names with the moves undone. A name that was added keeps its place.
// If the order has changed again since, revert returns names as they are, and false.
func (o Order) revert(names []string) ([]string, bool) {
	common := o.common()
	before := keepOnly(common.Before, names)
	after := keepOnly(common.After, names)
	current := keepOnly(names, before)

	if slices.Equal(before, after) || slices.Equal(current, before) {
		return names, true
	}
	if !slices.Equal(current, after) {
		return names, false
	}

	reverted := slices.Clone(names)
	for i, name := range current {
		reverted[slices.Index(names, name)] = before[i]
	}
	return reverted, true
}

// putBack returns names with a removed name between its old neighbours.
// Where there is a choice it takes the later place, so that a listener that was put first since stays first.
func (o Order) putBack(names []string, name string) []string {
	place := len(names) // An order that was not stored gives no better place.
	if old := slices.Index(o.Before, name); old >= 0 {
		predecessors, successors := o.Before[:old], o.Before[old+1:]
		for i := len(names) - 1; i >= 0 && !slices.Contains(predecessors, names[i]); i-- {
			if slices.Contains(successors, names[i]) {
				place = i
			}
		}
	}
	return slices.Insert(slices.Clone(names), place, name)
}

// over is [editsOver] for the order. The names in readded were removed by the earlier apply, and added again by this one.
func (o Order) over(earlier Order, readded []string) Order {
	merged := o
	if o.changed() {
		merged.Before, _ = earlier.revert(o.Before)
	}
	for _, name := range readded {
		if slices.Contains(earlier.Before, name) {
			merged.Before = earlier.putBack(merged.Before, name)
		}
	}

	if !merged.changed() && o.changed() {
		return o
	}
	return merged
}

// keepOnly returns the names that are also in allowed, in the order of names.
func keepOnly(names, allowed []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(allowed, name) })
}
