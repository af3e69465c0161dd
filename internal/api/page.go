package api

import (
	"cmp"
	"sort"
)

// Size returns how many items the page may hold.
func (p Page) Size() int { return min(cmp.Or(p.Limit, DefaultLimit), MaxLimit) }

// Cut returns one page of items, which must be sorted by name. next is empty on the last page.
func Cut[T any](items []T, p Page, name func(T) string) (page []T, next string) {
	start := sort.Search(len(items), func(i int) bool { return name(items[i]) > p.Next })
	items = items[start:]
	if len(items) <= p.Size() {
		return append([]T{}, items...), ""
	}

	page = items[:p.Size()]
	return page, name(page[len(page)-1])
}
