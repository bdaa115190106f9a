package mem

// A Budget is a number of steps. It ends the loops that shared arrays would make
// quadratic, and that damaged memory would make endless.
type Budget int64

// Spend takes steps, and reports whether there were that many left.
func (b *Budget) Spend(steps uint64) bool {
	*b -= Budget(steps)
	return *b >= 0
}
