package goheap

// ErrInternal is what a panic turns into.
var ErrInternal = errInternal

// MistakeCollector makes the reader look for pointer bits where the other collector keeps them.
func (r *Reader) MistakeCollector() { r.binary.GreenTea = !r.binary.GreenTea }

// BreakCodeReaders makes the readers of mutators and of janitors panic.
func (r *Reader) BreakCodeReaders() { r.mutators, r.janitors = nil, nil }
