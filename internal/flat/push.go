package flat

import "slices"

// Push is append for a list that may get long: it doubles, where append would
// copy the list five times over.
func Push[T any](list []T, value T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, value)
}
