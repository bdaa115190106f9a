// Package tree is a library's container, whose names do not say what its methods do.
package tree

type node[T any] struct {
	key         int
	value       T
	left, right *node[T]
}

// A Tree keeps values by key.
type Tree[T any] struct {
	root *node[T]
	size int
}

// Plant adds a value.
//
//go:noinline
func (t *Tree[T]) Plant(key int, value T) {
	at := &t.root
	for *at != nil {
		if key < (*at).key {
			at = &(*at).left
		} else {
			at = &(*at).right
		}
	}
	*at = &node[T]{key: key, value: value}
	t.size++
}

// Fell removes the root, if it has no left side.
//
//go:noinline
func (t *Tree[T]) Fell() {
	if t.root.left == nil {
		t.root = t.root.right
		t.size--
	}
}

// Top returns the root's value.
//
//go:noinline
func (t *Tree[T]) Top() T { return t.root.value }
