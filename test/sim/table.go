package sim

import "slices"

// table is a map that lists its values in order of insertion, so that a run
// never depends on map order.
type table[K comparable, V any] struct {
	byKey  map[K]*V
	values []*V
}

func (t *table[K, V]) get(key K) *V { return t.byKey[key] }

// set stores a value, or removes the key if it is nil, and returns the old one.
func (t *table[K, V]) set(key K, value *V) *V {
	if t.byKey == nil {
		t.byKey = map[K]*V{}
	}
	old := t.byKey[key]
	i := slices.Index(t.values, old)
	switch {
	case value == nil && old == nil:
	case value == nil:
		delete(t.byKey, key)
		t.values = slices.Delete(t.values, i, i+1)
	case old == nil:
		t.byKey[key], t.values = value, append(t.values, value)
	default:
		t.byKey[key], t.values[i] = value, value
	}
	return old
}

func where[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func count[T any](items []T, match func(T) bool) int {
	n := 0
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

// first returns the zero value if no item matches.
func first[T any](items []T, match func(T) bool) (found T) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return found
}
