// Package bigarray makes the large arrays of a heap graph.
package bigarray

// Make is make for an array with an entry for each object or edge. Huge pages
// spare it most page faults and, as it is read at random, most misses of the TLB.
func Make[T any, N int | uint64](length, capacity N) []T {
	s := make([]T, length, capacity)
	preferHugePages(bytesOf(s[:cap(s)]))
	return s
}
