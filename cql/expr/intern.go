package expr

import "slices"

// Nearly every selection has no more items than this, and is searched without allocating.
const maxSearched = 32

// laterItems holds the positions of a list's items past maxSearched, or a wide table would take quadratic time.
type laterItems[T comparable] map[T]int

// intern returns the position of an item in a list that only grows, and appends the item if it is missing.
func (later *laterItems[T]) intern(list *[]T, item T) int {
	if i := slices.Index((*list)[:min(len(*list), maxSearched)], item); i >= 0 {
		return i
	}
	if i, ok := (*later)[item]; ok {
		return i
	}
	if len(*list) >= maxSearched {
		if *later == nil {
			*later = laterItems[T]{}
		}
		(*later)[item] = len(*list)
	}
	*list = append(*list, item)
	return len(*list) - 1
}
