package goheap

// ErrInternal is what a panic turns into.
var ErrInternal = errInternal
