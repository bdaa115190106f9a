package snapshot

// A FieldKey names one row of [Graph.Fields]. It is the same in every snapshot, and in every run of a
// program, by whichever paths the field is reached.
type FieldKey struct {
	// Step is a field of a type, a global, a local, a group of goroutines or a root of the runtime's.
	Step
	// In is set for a field of a general-purpose container. It is the field that has the container.
	In Step `json:"in,omitzero"`
	// Below is set for what has no name of its own, such as a collection's elements. It lies Depth steps
	// under Step.
	Below Step `json:"below,omitzero"`
	Depth int  `json:"depth,omitempty"`
}

// IsGoroutines reports whether the row is a group of them, and nothing that they hold.
func (k FieldKey) IsGoroutines() bool { return k.Kind == StepGoroutine && k.Depth == 0 }

// A FieldUsage sums one field over the whole heap.
type FieldUsage struct {
	FieldKey
	// Holder is the name to report, if that is not Step's own.
	Holder string `json:"holder,omitempty"`
	// Instances counts the objects that have the field, and Refs those in which it is set.
	Instances int64 `json:"instances"`
	Refs      int64 `json:"refs"`
	// Shape is set for collections. It has their members and capacity.
	Shape *Shape `json:"shape,omitempty"`
	// Polled has its members at each of [Graph.PollTimes]. It is nil if they stood still, or if much
	// of their change was in collections that could not be polled.
	Polled []int64 `json:"polled,omitempty"`
	// Own counts what the field points at, up to the next row. Every byte is one row's own.
	Own Sizes `json:"own,omitzero"`
	// Bytes counts all that was first reached through the field, on and off the heap.
	Bytes int64 `json:"bytes,omitempty"`
	// Past is nil if its members showed nothing, or were not examined.
	Past *Past `json:"past,omitempty"`
}

// Sizes splits memory by where it lies.
type Sizes struct {
	HeapBytes   int64 `json:"heap_bytes,omitempty"`
	NativeBytes int64 `json:"native_bytes,omitempty"`
	StackBytes  int64 `json:"stack_bytes,omitempty"`
}

// Total is the sum of the parts.
func (s Sizes) Total() int64 { return s.HeapBytes + s.NativeBytes + s.StackBytes }

// Plus returns the sum of two sizes.
func (s Sizes) Plus(other Sizes) Sizes {
	return Sizes{s.HeapBytes + other.HeapBytes, s.NativeBytes + other.NativeBytes, s.StackBytes + other.StackBytes}
}

// Minus returns the difference of two sizes.
func (s Sizes) Minus(other Sizes) Sizes {
	return Sizes{s.HeapBytes - other.HeapBytes, s.NativeBytes - other.NativeBytes, s.StackBytes - other.StackBytes}
}

// Sizes counts the node and all below it.
func (h *Holder) Sizes() Sizes { return Sizes{h.Bytes, h.NativeBytes, h.StackBytes} }
