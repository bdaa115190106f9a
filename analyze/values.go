package analyze

// Values says what the members of a collection have in common. [Analyze] and [Inspect] never
// set it, since snapshots hold no values. Its texts are escaped as in Go's source.
type Values struct {
	// Holder is the last field or variable on the way to the members.
	Holder string `json:"holder"`
	// New is set if only the members that came during the snapshots are described.
	New bool `json:"new"`
	// Members counts the members described, and Read those of them that the counts below are of.
	Members int64 `json:"members"`
	Read    int64 `json:"read"`
	// Patterns are those of keys and strings, the ones that tell members apart first.
	Patterns []Pattern `json:"patterns"`
	// Peers are the other ends of the members' connections, commonest first.
	Peers []Pattern `json:"peers,omitempty"`
	// Examples are a few members, each as a list of its fields.
	Examples [][]FieldValue `json:"examples"`
}

// A Pattern is a text in which "*" stands for digits, ids and whatever else varies.
type Pattern struct {
	// Field is the way from a member to the text. It is empty for a member that is one.
	Field   string `json:"field"`
	Pattern string `json:"pattern"`
	// Count is how many members have such a text, and Distinct how many different texts there are.
	Count    int64 `json:"count"`
	Distinct int64 `json:"distinct"`
}

// A FieldValue is one field of a member. A string has quotes around it.
type FieldValue struct {
	Field string `json:"field"`
	Value string `json:"value"`
}
