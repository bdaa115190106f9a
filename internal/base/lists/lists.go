// Package lists has the loops over a slice that are often needed, and that package slices lacks.
package lists

import "slices"

// First returns the first item that fits.
func First[T any](all []T, fits func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(all, fits); i >= 0 {
		return all[i], true
	}
	return found, false
}

// Filter returns a new slice of the items that fit.
func Filter[T any](all []T, fits func(T) bool) (fitting []T) {
	for _, item := range all {
		if fits(item) {
			fitting = append(fitting, item)
		}
	}
	return fitting
}

// Map converts each item. The result is never nil, so that its JSON is a list.
func Map[T, U any](all []T, convert func(T) U) []U {
	out := make([]U, len(all))
	for i, item := range all {
		out[i] = convert(item)
	}
	return out
}

// Sum adds up a figure of each item.
func Sum[T any, N int64 | float64](all []T, figure func(T) N) (sum N) {
	for _, item := range all {
		sum += figure(item)
	}
	return sum
}

// Index returns the items by their keys.
func Index[T any, K comparable](all []T, key func(T) K) map[K]T {
	index := make(map[K]T, len(all))
	for _, item := range all {
		index[key(item)] = item
	}
	return index
}

// GroupBy returns the items that have the same key, in the order in which the keys first come.
func GroupBy[T any, K comparable](all []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range all {
		k := key(item)
		i, ok := index[k]
		if !ok {
			i = len(groups)
			index[k], groups = i, append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// Join folds each item into the first earlier result that it goes with. merge returns what takes that one's place.
func Join[T any](all []T, goesWith func(item, earlier T) bool, merge func(item, earlier T) T) (joined []T) {
	for _, item := range all {
		if i := slices.IndexFunc(joined, func(earlier T) bool { return goesWith(item, earlier) }); i >= 0 {
			joined[i] = merge(item, joined[i])
		} else {
			joined = append(joined, item)
		}
	}
	return joined
}

// Top returns the first few items in an order, without sorting the rest. Of equals, the earlier wins.
func Top[T any](all []T, most int, order func(a, b T) int) (top []T) {
	for _, item := range all {
		at := len(top)
		for at > 0 && order(item, top[at-1]) < 0 {
			at--
		}
		if at < most {
			top = slices.Insert(top[:min(len(top), most-1)], at, item)
		}
	}
	return top
}
