package fields

import (
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// KeyOf returns the row that the last node of a path counts in. The path starts at a root.
func KeyOf(path []*snapshot.Holder) snapshot.FieldKey {
	if isOpaque(path[0].Step) {
		return snapshot.FieldKey{Step: path[0].Step}
	}
	named := lastNamed(path)
	key := snapshot.FieldKey{Step: path[named].Step, Depth: len(path) - 1 - named}
	if key.Depth > 0 {
		key.Below = path[len(path)-1].Step
	}
	if inside := path[named].StepsInside; inside > 0 && inside <= named {
		key.In = path[named-inside].Step
	}
	return key
}

// isOpaque reports whether all below a root counts at the root, because none of it is the user's to change.
func isOpaque(root snapshot.Step) bool {
	kind := root.Root()
	return kind == snapshot.RootCollectable || kind == snapshot.RootBookkeeping || kind == snapshot.RootReused
}

// lastNamed returns the index of the path's last node that has a name, or 0.
func lastNamed(path []*snapshot.Holder) int {
	i := len(path) - 1
	for i > 0 && !IsNamed(path[i]) {
		i--
	}
	return i
}

// IsNamed reports whether the user can find a node's step in the source.
func IsNamed(h *snapshot.Holder) bool {
	switch h.Kind {
	case snapshot.StepGlobal, snapshot.StepGoroutine, snapshot.StepRuntime, snapshot.StepWeak, snapshot.StepField:
		return true
	case snapshot.StepLocal, snapshot.StepCapture:
		return (h.Name != "" || isBareCapture(h)) && !symbol.InRuntime(h.Owner)
	default:
		return false
	}
}

// isBareCapture reports whether a closure holds one collection in a variable without a name. The
// closure says more than the stack that leads to it.
func isBareCapture(h *snapshot.Holder) bool {
	return h.Kind == snapshot.StepCapture && h.Name == "" && h.Shape != nil && h.Shape.Count == 1
}

// IsStandIn reports whether a node's name is made up, since the executable lacks the real one.
func IsStandIn(h *snapshot.Holder) bool {
	isPhrase := h.Kind != snapshot.StepRuntime && strings.Contains(h.Name, " ")
	return isPhrase || strings.HasPrefix(h.Name, "field+") || isBareCapture(h)
}

// NameOf returns the name of the path's last node. A field of a struct that was declared in place is
// named after the variable that has the struct.
func NameOf(path []*snapshot.Holder) string {
	last := len(path) - 1
	switch h := path[last]; {
	case last > 0 && inUnnamedStruct(h):
		return NameOf(path[:lastNamed(path[:last])+1]) + "." + h.Name
	case isBareCapture(h):
		return h.Owner + ".(" + string(h.Shape.Kind) + ")"
	default:
		return h.String()
	}
}

func inUnnamedStruct(h *snapshot.Holder) bool {
	return h.Kind == snapshot.StepField && h.Owner == "struct"
}
