package model

import (
	"cmp"
	"slices"
	"time"
)

// Age orders pods, applications and requests: lower is older.
type Age uint64

const arrivalBits = 30

// NewAge lets the order of arrival break ties, as creation times count whole seconds.
func NewAge(created time.Time, arrival uint64) Age {
	return Age(max(0, created.Unix()))<<arrivalBits | Age(arrival%(1<<arrivalBits))
}

// Born makes whatever embeds an Age fit in a ByAge.
func (a Age) Born() Age { return a }

// ByAge is a set that iterates oldest first, where a map would not repeat itself.
type ByAge[T interface {
	comparable
	Born() Age
}] []T

// find returns the item's index, or else where it belongs.
func (s ByAge[T]) find(item T) (int, bool) {
	i, _ := slices.BinarySearchFunc(s, item.Born(), func(other T, a Age) int { return cmp.Compare(other.Born(), a) })
	for ; i < len(s) && s[i].Born() == item.Born(); i++ {
		if s[i] == item {
			return i, true
		}
	}
	return i, false
}

// Add does nothing if the item is in the set.
func (s *ByAge[T]) Add(item T) {
	if i, found := s.find(item); !found {
		*s = slices.Insert(*s, i, item)
	}
}

// Remove closes the gap from the nearer end, since the oldest most often leaves first.
func (s *ByAge[T]) Remove(item T) {
	switch i, found := s.find(item); {
	case !found:
	case i < len(*s)/2:
		copy((*s)[1:], (*s)[:i])
		Shift((*[]T)(s))
	default:
		*s = slices.Delete(*s, i, i+1)
	}
}

// Shift removes and returns the first item.
func Shift[T any](items *[]T) T {
	first := (*items)[0]
	clear((*items)[:1])
	*items = (*items)[1:]
	return first
}

// Without removes an item in place, if it is there.
func Without[T comparable](items []T, item T) []T {
	if i := slices.Index(items, item); i >= 0 {
		return slices.Delete(items, i, i+1)
	}
	return items
}

// TrueFirst compares two conditions, for sorting.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
