// Package memo keeps answers that take time to work out.
package memo

// Get returns what known has for key. The first time, it calls compute and keeps the answer.
func Get[K comparable, V any](known map[K]V, key K, compute func() V) V {
	value, ok := known[key]
	if !ok {
		value = compute()
		known[key] = value
	}
	return value
}
