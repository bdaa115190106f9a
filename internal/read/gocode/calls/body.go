// Package calls answers whether one piece of an executable's code can lead to another.
//
// It is a call graph that is read as far as each question needs, so its cost does not
// grow with the executable. Calls through func values and interfaces are resolved by
// what the caller can see in the heap, which is far less than all that fits their type.
package calls

import (
	"cmp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// A body is what one function can do, or a part of one.
type body struct {
	// names are its own, and those of the functions that were inlined into it.
	names   []string
	calls   []call
	globals []uint64
}

// A call leads to a function, or makes a closure of one.
type call struct {
	// entry is zero if the call is indirect.
	entry    uint64
	indirect Indirect
	detours  int
}

// never is the detour count of an instruction that a search must ignore.
const never = -1

// An Indirect is a call whose target comes from memory.
type Indirect struct {
	// Field is the offset of the func value or interface in its struct, or [NoField].
	Field int64
	// Method is the offset of the target in the interface's method table. It is zero
	// for a func value.
	Method int64
}

// NoField marks a func value or interface that is a variable, or an element of an array.
const NoField = -1

// A load has the offset from which a register's value was read, and the offset from
// which the base pointer of that read was itself read. For a method call, these are
// Indirect's Method and Field.
type load struct{ offset, baseOffset int64 }

// registers has the load that gave each register its value, or nil.
type registers [32]*load

// read describes a function's instructions, given the detours to each.
func (g *Graph) read(f gobin.Func, code []arch.Inst, detours []int) *body {
	b := &body{}
	var loads registers
	for i, inst := range code {
		if c, ok := g.callOf(f, inst, &loads); ok && detours[i] != never {
			if c.detours = detours[i]; !slices.Contains(b.calls, c) {
				b.calls = append(b.calls, c)
			}
		}
		if addr, fixed := inst.Src.Fixed(); fixed && (g.binary.Data.Contains(addr) || g.binary.BSS.Contains(addr)) {
			b.globals = append(b.globals, addr)
		}
		loaded := g.loadOf(inst, &loads)
		for r := range loads {
			if inst.Writes.Has(arch.Register(r)) {
				loads[r] = nil
			}
		}
		if loaded != nil {
			loads[inst.Dst.Base] = loaded
		}
	}
	slices.Sort(b.globals)
	b.globals = slices.Clone(slices.Compact(b.globals))
	return b
}

func (g *Graph) loadOf(inst arch.Inst, loads *registers) *load {
	from := inst.Src
	switch {
	case inst.Op != arch.Move || inst.Dst.Kind != arch.InRegister:
		return nil
	case from.Kind == arch.InRegister:
		return loads[from.Base]
	case from.Kind != arch.InMemory:
		return nil
	case from.Base == arch.NoRegister || from.Base == g.abi.StackPointer || from.Index != arch.NoRegister:
		return &load{NoField, NoField}
	case from.Base == g.abi.Closure && from.Value > 0 && loads[from.Base] == nil: // a captured variable
		return &load{NoField, NoField}
	case loads[from.Base] == nil:
		return &load{from.Value, NoField}
	}
	return &load{from.Value, loads[from.Base].offset}
}

// callOf returns the call that an instruction makes. Taking a function's
// address, as for a closure, counts as calling it.
func (g *Graph) callOf(f gobin.Func, inst arch.Inst, loads *registers) (call, bool) {
	if target, ok := inst.Target(); ok {
		return call{entry: target}, !f.Contains(target) && !g.traitsOf(target).inRuntime
	}
	if inst.Op == arch.Call && inst.Src.Kind == arch.InRegister {
		if l := loads[inst.Src.Base]; l != nil && l.offset != NoField {
			return call{indirect: Indirect{Field: l.baseOffset, Method: l.offset}}, true
		}
		return call{indirect: Indirect{Field: NoField}}, true
	}
	if addr, fixed := inst.Src.Fixed(); fixed && inst.Op == arch.Address && !g.binary.Data.Contains(addr) {
		entry := cmp.Or(g.entryAt(addr), g.StaticFunc(addr))
		return call{entry: entry}, entry != 0
	}
	return call{}, false
}

func (g *Graph) entryAt(pc uint64) uint64 {
	if g.binary.IsEntry(pc) {
		return pc
	}
	return 0
}

// StaticFunc returns the function at which a word of the executable points, or zero.
// Such a word is a func value that captures nothing, or a slot of a method table.
func (g *Graph) StaticFunc(addr uint64) uint64 {
	return g.entryAt(gobin.Word(g.binary.Bytes(addr, gobin.WordSize), 0))
}

// whole returns the body of the function at entry. It is empty for the runtime's,
// which remove from nobody's collection by themselves.
func (g *Graph) whole(entry uint64) *body {
	return memo.Get(g.bodies, entry, func() *body {
		f := g.binary.FuncAt(entry)
		if !f.Valid() || symbol.InRuntime(f.Name()) {
			return &body{}
		}
		l := g.listingOf(f)
		b := g.read(f, l.code, g.detoursOf(l))
		names := append(f.Inlined(), f.Name())
		for i, name := range names {
			names[i] = symbol.WithoutShapes(name)
		}
		slices.Sort(names)
		b.names = slices.Clone(slices.Compact(names))
		return b
	})
}
