package goheap

// ErrInternal is what a panic turns into.
var ErrInternal = errInternal

// MistakeCollector makes the reader look for pointer bits where the other collector keeps them.
func (r *Reader) MistakeCollector() { r.binary.GreenTea = !r.binary.GreenTea }
