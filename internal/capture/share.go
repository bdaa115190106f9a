package capture

import (
	"reflect"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/parallel"
	"github.com/leakhunt/leakhunt/internal/graph/fields"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// shareUnchanged has a new graph use the parts of an old one that are equal to its own. A
// server's graph takes megabytes, of which little changes, and a watch keeps hundreds.
func shareUnchanged(old, fresh *snapshot.Graph) {
	parallel.Do(
		func() { shareHolders(old.Holders, fresh.Holders) },
		func() { shareFields(old.Fields, fresh.Fields) },
		func() { sharePaths(old.Histogram, fresh.Histogram) },
	)
	if reflect.DeepEqual(old.Types, fresh.Types) {
		fresh.Types = old.Types
		return
	}
	for name, t := range fresh.Types {
		if reflect.DeepEqual(old.Types[name], t) {
			fresh.Types[name] = old.Types[name]
		}
	}
}

func shareFields(old, fresh []*snapshot.FieldUsage) {
	at := 0
	for i, row := range fresh {
		for at < len(old) && fields.Compare(old[at].FieldKey, row.FieldKey) < 0 {
			at++
		}
		if at < len(old) && reflect.DeepEqual(old[at], row) {
			fresh[i] = old[at]
		}
	}
}

func sharePaths(old, fresh []snapshot.TypeUsage) {
	paths := make(map[string][]snapshot.TypePath, len(old))
	for _, row := range old {
		paths[row.Type] = row.Paths
	}
	samePath := func(a, b snapshot.TypePath) bool {
		return a.Objects == b.Objects && a.ShallowBytes == b.ShallowBytes && slices.Equal(a.Steps, b.Steps)
	}
	for i, row := range fresh {
		if slices.EqualFunc(paths[row.Type], row.Paths, samePath) {
			fresh[i].Paths = paths[row.Type]
		}
	}
}

// shareHolders works from the leaves up, so that equal children are already the same.
func shareHolders(old, fresh []*snapshot.Holder) {
	at := -1
	for i, h := range fresh {
		// Siblings seldom change their order, so the match mostly follows the last one.
		if at++; at >= len(old) || old[at].Step != h.Step {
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
