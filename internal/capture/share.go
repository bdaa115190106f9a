package capture

import (
	"reflect"
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/fields"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// shareUnchanged has a new graph use the parts of an old one that are equal to its own. A
// server's graph takes megabytes, of which little changes, and a watch keeps hundreds.
func shareUnchanged(old, fresh *snapshot.Graph) {
	shareHolders(old.Holders, fresh.Holders)
	for i, row := range fresh.Fields {
		at, found := slices.BinarySearchFunc(old.Fields, row, func(a, b *snapshot.FieldUsage) int { return fields.Compare(a.FieldKey, b.FieldKey) })
		if found && reflect.DeepEqual(old.Fields[at], row) {
			fresh.Fields[i] = old.Fields[at]
		}
	}
	if reflect.DeepEqual(old.Types, fresh.Types) {
		fresh.Types = old.Types
	} else {
		for name, t := range fresh.Types {
			if reflect.DeepEqual(old.Types[name], t) {
				fresh.Types[name] = old.Types[name]
			}
		}
	}
	paths := make(map[string][]snapshot.TypePath, len(old.Histogram))
	for _, row := range old.Histogram {
		paths[row.Type] = row.Paths
	}
	samePath := func(a, b snapshot.TypePath) bool {
		return a.Objects == b.Objects && a.ShallowBytes == b.ShallowBytes && slices.Equal(a.Steps, b.Steps)
	}
	for i, row := range fresh.Histogram {
		if slices.EqualFunc(paths[row.Type], row.Paths, samePath) {
			fresh.Histogram[i].Paths = paths[row.Type]
		}
	}
}

// shareHolders works from the leaves up, so that equal children are already the same.
func shareHolders(old, fresh []*snapshot.Holder) {
	for i, h := range fresh {
		at := i // siblings seldom change their order
		if at >= len(old) || old[at].Step != h.Step {
			if at = slices.IndexFunc(old, func(o *snapshot.Holder) bool { return o.Step == h.Step }); at < 0 {
				continue
			}
		}
		shareHolders(old[at].Children, h.Children)
		if slices.Equal(old[at].Children, h.Children) && reflect.DeepEqual(old[at], h) {
			fresh[i] = old[at]
		}
	}
}
