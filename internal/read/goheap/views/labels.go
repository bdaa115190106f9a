package views

import (
	"hash/maphash"
	"reflect"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Labels interns the labels of pointers. They come in pairs: an even id, and
// the next one with the same steps and heapgraph.Label.Last set.
type Labels struct {
	All []heapgraph.Label
	// children goes by the hash of a labelKey, since the keys of a large program would take megabytes.
	children map[uint64]child
	seed     maphash.Seed
}

// TakenLast is the bit of a label's id that sets Last: such a pointer names an
// object's holder only if no other does.
const TakenLast heapgraph.LabelID = 1

type labelKey struct {
	parent heapgraph.LabelID
	step   snapshot.Step
}

type child struct{ label, parent heapgraph.LabelID }

func newLabels() Labels {
	return Labels{All: []heapgraph.Label{{}, {Last: true}}, children: map[uint64]child{}, seed: maphash.MakeSeed()}
}

// Extend returns the label with more steps at its end.
func (l *Labels) Extend(label heapgraph.LabelID, steps ...snapshot.Step) heapgraph.LabelID {
	for _, step := range steps {
		label = l.child(label, step)
	}
	return label
}

func (l *Labels) child(parent heapgraph.LabelID, step snapshot.Step) heapgraph.LabelID {
	for hash := maphash.Comparable(l.seed, labelKey{parent, step}); ; hash++ {
		c, ok := l.children[hash]
		if !ok {
			c = child{heapgraph.LabelID(len(l.All)), parent}
			path := slices.Concat(l.All[parent].Steps, []snapshot.Step{step}) // append would leave spare room in each
			l.All, l.children[hash] = append(l.All, heapgraph.Label{Steps: path}, heapgraph.Label{Steps: path, Last: true}), c
		}
		if last, _ := l.lastStep(c.label); c.parent == parent && last == step {
			return c.label
		}
	}
}

// NameLast gives a label's last step a name, unless it has one.
func (l *Labels) NameLast(label heapgraph.LabelID, name string) heapgraph.LabelID {
	step, ok := l.lastStep(label)
	if !ok || step.Name != "" || name == "" {
		return label
	}
	steps := l.All[label].Steps
	step.Name = name
	return l.Extend(l.Extend(0, steps[:len(steps)-1]...), step) | label&TakenLast
}

func (l *Labels) lastStep(label heapgraph.LabelID) (snapshot.Step, bool) {
	if steps := l.All[label].Steps; len(steps) > 0 {
		return steps[len(steps)-1], true
	}
	return snapshot.Step{}, false
}

// A glossary describes the names that the graph uses.
type glossary struct {
	binary *gobin.Binary
	types  map[string]*gobin.Type
	// roles and packages are for the names that have no type.
	roles    map[string]snapshot.Role
	packages map[string]string
	// described lets a series of snapshots share one description of each type.
	described map[*gobin.Type]snapshot.Type
}

// mention returns the name under which a type, or what it points at, can be described.
func (g *glossary) mention(t *gobin.Type) string {
	for depth := 0; t != nil && t.Kind == reflect.Pointer && !t.Named && t.Elem() != nil && depth < gobin.MaxNesting; depth++ {
		t = t.Elem()
	}
	if t == nil {
		return ""
	}
	name := symbol.Short(strings.TrimLeft(t.Name, "*"))
	if g.types[name] == nil {
		g.types[name] = t
	}
	return name
}

func (g *glossary) describeFunc(name, fullName string) {
	g.roles[name] = snapshot.RoleFunc
	g.packages[name], _ = symbol.Split(fullName)
}

func (g *glossary) Describe(name string) (snapshot.Type, bool) {
	t := g.types[name]
	if t == nil {
		role, ok := g.roles[name]
		return snapshot.Type{Role: role, Package: g.packages[name]}, ok
	}
	return memo.Get(g.described, t, func() snapshot.Type { return g.describe(t) }), true
}

func (g *glossary) describe(t *gobin.Type) snapshot.Type {
	out := snapshot.Type{Package: t.Package, Methods: g.binary.Methods(t)}
	switch t.Kind {
	case reflect.Func:
		out.Role = snapshot.RoleFunc
	case reflect.Chan:
		out.Role = snapshot.RoleChannel
	case reflect.Interface:
		if !g.binary.IsEmptyInterface(t) {
			out.Role = snapshot.RoleInterface
		}
	case reflect.Struct:
		for _, f := range t.Fields() {
			if f.Name != "_" && f.Name != "" {
				out.Fields = append(out.Fields, snapshot.Field{Name: f.Name, Type: g.mention(f.Type)})
			}
		}
	}
	return out
}
