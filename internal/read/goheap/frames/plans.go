package frames

import (
	"bytes"
	"reflect"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Plan says where the variables of a frame lie. All frames at one pc share it.
type Plan struct {
	gobin.Frame
	ID       uint32
	Function gobin.Func
	// FullName has the import path, and Name has not.
	FullName, Name string
	Calls          []gobin.Call
	InRuntime      bool
	// Conservative is set when any word may be a pointer, or a stale one.
	Conservative bool
	// Fleeting is set for the stand-in frames that hold registers and the words
	// of a stack that could not be unwound.
	Fleeting bool
	// interrupts is set when the caller was stopped between two instructions.
	interrupts bool
	// Variables are live at this pc. objects, one for each of Frame.Objects,
	// have their address taken, and are live only if something points at them.
	Variables, objects []Variable
}

// A Variable is a part of a frame.
type Variable struct {
	Plan         *Plan
	Offset, Size uint64
	mask         []byte
	maskAt       uint64
	Name         string
	// View is nil if the type is not known.
	View *views.View
	// Receiver is the type that it points at, if it is a method's receiver.
	Receiver *gobin.Type
	// label is its path in the last goroutine that had it.
	goroutineLabel, label heapgraph.LabelID
}

type planKey struct {
	pc          uint64
	interrupted bool
}

// planAt returns the plan for a return address or an interrupted instruction, or nil.
func (u *Unwinder) planAt(key planKey) *Plan {
	p, ok := u.plans[key]
	if !ok && !u.planless[key] {
		if p = u.newPlan(key); p != nil {
			u.plans[key] = p
		} else {
			u.planless[key] = true
		}
	}
	return p
}

func (u *Unwinder) newPlan(key planKey) *Plan {
	pc := key.pc
	if !key.interrupted && !u.binary.IsEntry(pc) {
		pc--
	}
	f := u.binary.FuncAt(pc)
	if !f.Valid() {
		return nil
	}
	frame, ok := f.Frame(pc, u.deepestStack)
	if !ok {
		return nil
	}
	name := f.Name()
	p := &Plan{
		Frame: frame, ID: uint32(len(u.plans)), Function: f, FullName: name, Name: symbol.Short(name), Calls: f.Calls(pc),
		InRuntime:  symbol.InRuntime(name) || !strings.Contains(name, "."), // only its assembly has no package
		interrupts: name == "runtime.asyncPreempt" || name == "runtime.sigpanic" || name == "runtime.debugCallV2",
	}
	for _, call := range p.Calls { // a wrapper's variables are those of what was inlined into it
		if f.IsWrapper() && !call.Wrapper {
			p.FullName, p.Name = call.Function, symbol.Short(call.Function)
		}
	}
	words := (p.Size + p.ArgBytes) / mem.WordSize
	if p.Conservative = key.interrupted || p.Live == nil || name == "runtime.asyncPreempt"; p.Conservative {
		p.Live = bytes.Repeat([]byte{0xff}, int(words/8+1))
	}
	var locals []gobin.Local
	if !p.InRuntime {
		locals = u.views.Debug.Locals(f, pc)
	}
	taken := make([]bool, words)
	u.planObjects(p, locals, taken)
	u.planLocals(p, locals, taken)
	u.planOtherWords(p, taken)
	return p
}

func take(taken []bool, offset, size uint64) {
	for i := range size / mem.WordSize {
		taken[offset/mem.WordSize+i] = true
	}
}

func (u *Unwinder) planObjects(p *Plan, locals []gobin.Local, taken []bool) {
	for _, object := range p.Objects {
		v := Variable{Plan: p, Offset: object.Offset, Size: object.Size, mask: object.Mask}
		if v.mask == nil {
			v.mask = bytes.Repeat([]byte{0xff}, int(v.Size/mem.WordSize/8+1))
		}
		for _, local := range locals {
			if p.Size+uint64(local.Offset) == v.Offset && local.Size == v.Size && local.Type.Size == v.Size {
				v.Name, v.View = local.Name, u.views.VariableOf(local.Type)
				break
			}
		}
		take(taken, v.Offset, v.Size)
		p.objects = append(p.objects, v)
	}
}

// planLocals adds the variables that DWARF knows and that have a live pointer.
func (u *Unwinder) planLocals(p *Plan, locals []gobin.Local, taken []bool) {
next:
	for _, local := range locals {
		v := Variable{Plan: p, Offset: p.Size + uint64(local.Offset), Size: local.Size, Name: local.Name, mask: p.Live}
		v.maskAt = v.Offset / mem.WordSize
		if limit := p.Size + p.ArgBytes; (v.Offset|v.Size)%mem.WordSize != 0 || v.Offset >= limit || v.Size > limit-v.Offset {
			continue
		}
		live := false
		for i := v.maskAt; i < v.maskAt+v.Size/mem.WordSize; i++ {
			if taken[i] {
				continue next
			}
			live = live || mem.BitsAt(p.Live, i)&1 != 0
		}
		switch {
		case !live:
		case v.Size == local.Type.Size && u.views.VariableOf(local.Type) != nil:
			v.View = u.views.VariableOf(local.Type)
			take(taken, v.Offset, v.Size)
			p.Variables = append(p.Variables, v)
		default:
			u.planPiece(v, local, taken)
		}
	}
}

// planPiece adds the pointers of a variable that the compiler has taken apart.
func (u *Unwinder) planPiece(piece Variable, local gobin.Local, taken []bool) {
	for at := uint64(0); at < piece.Size; at += mem.WordSize {
		v := piece
		v.Offset, v.Size, v.maskAt = piece.Offset+at, mem.WordSize, piece.maskAt+at/mem.WordSize
		if mem.BitsAt(v.mask, v.maskAt)&1 == 0 {
			continue
		}
		t, within := local.Type, local.Within+at
		for depth := 0; t != nil && (t.Kind == reflect.Struct || t.Kind == reflect.Array) && depth < gobin.MaxNesting; depth++ {
			t, within = views.PartAt(t, within)
		}
		if views.Known(t) && t.Size == mem.WordSize {
			v.View = u.views.ViewOf(t)
		} else if views.Known(t) && t.Kind == reflect.Slice && within == 0 {
			v.View = u.views.ArrayPointer(t.Elem())
		}
		take(taken, v.Offset, v.Size)
		v.Plan.Variables = append(v.Plan.Variables, v)
	}
}

func (u *Unwinder) planOtherWords(p *Plan, taken []bool) {
	method, isMethod := gobin.ParseMethod(p.Function.Name())
	for i, isTaken := range taken {
		offset := uint64(i) * mem.WordSize
		if isTaken || mem.BitsAt(p.Live, uint64(i))&1 == 0 {
			continue
		}
		v := Variable{Plan: p, Offset: offset, Size: mem.WordSize, mask: p.Live, maskAt: uint64(i)}
		// The receiver is the first argument, unless others went on the stack.
		if offset == p.Arguments && isMethod && method.Pointer && !method.Value && !p.Conservative && !p.InRuntime {
			v.Receiver = u.views.Receiver(method)
		}
		p.Variables = append(p.Variables, v)
	}
}

// LabelIn returns the variable's path, given that of its goroutine.
func (v *Variable) LabelIn(goroutineLabel heapgraph.LabelID, all *views.Labels) heapgraph.LabelID {
	if v.goroutineLabel != goroutineLabel {
		v.goroutineLabel = goroutineLabel
		v.label = all.Extend(goroutineLabel, snapshot.Step{Kind: snapshot.StepLocal, Owner: v.Plan.Name, Name: v.Name})
	}
	return v.label
}

// Object returns the variable as it lies at addr in a goroutine's stack.
func (v *Variable) Object(g *objects.Goroutine, addr uint64) objects.Object {
	return objects.Object{Data: g.Data[addr-g.Base:][:v.Size], Size: v.Size, Mask: v.mask, MaskAt: v.maskAt}
}
