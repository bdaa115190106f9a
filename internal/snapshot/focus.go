package snapshot

// A Focus names a growing collection, so that the next snapshot can look at it
// more closely: at the code that changes it, and at who runs that code.
type Focus struct {
	// Path leads from a root to the collection whose length grows, as in
	// [Graph.Holders]. Its start may differ in the next snapshot, so readers match
	// its end.
	Path []Step `json:"path"`
	// Holder is the index in Path of the field that a report names. The steps after
	// it are the insides of a container.
	Holder int `json:"holder"`
}
