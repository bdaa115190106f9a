package snapshot

import "math"

// A Mechanism is what the executable's code says about a focused collection: what
// can add to it, what can remove from it, and what its size is compared with. It
// says nothing of whether that code ever runs.
type Mechanism struct {
	Focus Focus `json:"focus"`
	// Adders and Removers are places in the code, likeliest first. Each starts at the
	// line that changes the collection. The functions that it was inlined into follow
	// and, for a container, those that lead out to the holder's own code.
	Adders   []Stack `json:"adders,omitempty"`
	Removers []Stack `json:"removers,omitempty"`
	Limits   []Limit `json:"limits,omitempty"`
}

// A Limit is a comparison by which the code may keep a collection from growing. It
// is a bound only if Max is above zero and Size rises with the collection.
type Limit struct {
	// Size is what is compared with Max. If there are several collections, both are
	// sums over all of them.
	Size Quantity `json:"size"`
	Max  Quantity `json:"max"`
	// Share is set if Size is no count of the members. It is then given in parts of Max, which is
	// [ShareParts]. Both are zero if the size rises and Max limits nothing.
	Share bool `json:"share,omitempty"`
	// Undercharges is set for such a size that is far below the members' bytes.
	Undercharges bool `json:"undercharges,omitempty"`
	// Exact is set for a test of equality, which a size can step over or start beyond.
	Exact  bool        `json:"exact,omitempty"`
	Effect LimitEffect `json:"effect"`
	// Partial is set if some code adds without passing the comparison.
	Partial bool `json:"partial,omitempty"`
	// Stack is where the comparison is. It tells one limit from another across snapshots.
	Stack Stack `json:"stack"`
}

// ShareParts is fine enough to see a budget fill within a capture if it would be full in two days.
const ShareParts = 10_000

// MeansNone reports whether the limit is set to zero or to the largest number, to have none.
func (l Limit) MeansNone() bool {
	return l.Max.Value <= 0 || l.Max.Value == math.MaxInt32 || l.Max.Value >= 1<<50
}

// A Quantity is one side of a [Limit].
type Quantity struct {
	Kind QuantityKind `json:"kind"`
	// Name is a field ("lru.Cache.MaxEntries") or a global, unless that was stripped.
	Name string `json:"name,omitempty"`
	// Value is as of the snapshot.
	Value int64 `json:"value"`
}

// QuantityKind says where a [Quantity] comes from.
type QuantityKind string

// The kinds of quantity.
const (
	QuantityLength   QuantityKind = "length"   // the number of the collection's own members
	QuantityField    QuantityKind = "field"    // a field of its owner, or of an object near by
	QuantityGlobal   QuantityKind = "global"   // a global variable
	QuantityConstant QuantityKind = "constant" // a number in the code
)

// LimitEffect is what the code does once a [Limit] is reached.
type LimitEffect string

// The effects.
const (
	LimitEvicts  LimitEffect = "evicts"  // it goes on to a remover
	LimitRefuses LimitEffect = "refuses" // it adds no more
)
