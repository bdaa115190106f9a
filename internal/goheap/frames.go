package goheap

import (
	"bytes"
	"reflect"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
	"github.com/leakhunt/leakhunt/internal/heapgraph"
	"github.com/leakhunt/leakhunt/internal/symbol"
)

// A plan says where the variables of a frame lie. All frames at one pc share it.
type plan struct {
	gobin.Frame
	id       uint32
	function gobin.Func
	// fullName has the import path, and name has not.
	fullName, name string
	calls          []gobin.Call
	inRuntime      bool
	// conservative is set when any word may be a pointer, or a stale one.
	conservative bool
	// fleeting is set for the stand-in frames that hold registers and the words
	// of a stack that could not be unwound.
	fleeting bool
	// interrupts is set when the caller was stopped between two instructions.
	interrupts bool
	// variables are live; objects match Frame.Objects and may be.
	variables, objects []variable
}

// A variable is a part of a frame.
type variable struct {
	plan         *plan
	offset, size uint64
	mask         []byte
	maskAt       uint64
	name         string
	// view is nil if the type is not known.
	view *view
	// receiver is the type that it points at, if it is a method's receiver.
	receiver *gobin.Type
	// inferred and tries remember the search for an object's type.
	inferred *view
	tries    int
	// label is its path in the last goroutine that had it.
	goroutineLabel, label heapgraph.LabelID
}

type planKey struct {
	pc          uint64
	interrupted bool
}

// planAt returns the plan for a return address or an interrupted instruction, or nil.
func (w *walker) planAt(key planKey) *plan {
	p, ok := w.plans[key]
	if !ok {
		p = w.newPlan(key)
		w.plans[key] = p
	}
	return p
}

func (w *walker) newPlan(key planKey) *plan {
	pc := key.pc
	if !key.interrupted && !w.binary.IsEntry(pc) {
		pc--
	}
	f := w.binary.FuncAt(pc)
	if !f.Valid() {
		return nil
	}
	frame, ok := f.Frame(pc, w.deepestStack)
	if !ok {
		return nil
	}
	name := f.Name()
	p := &plan{
		Frame: frame, id: uint32(len(w.plans)), function: f, fullName: name, name: symbol.Short(name), calls: f.Calls(pc),
		inRuntime:  gobin.InRuntime(name),
		interrupts: name == "runtime.asyncPreempt" || name == "runtime.sigpanic" || name == "runtime.debugCallV2",
	}
	for _, call := range p.calls { // a wrapper's variables are those of what was inlined into it
		if f.IsWrapper() && !call.Wrapper {
			p.fullName, p.name = call.Function, symbol.Short(call.Function)
		}
	}
	words := (p.Size + p.ArgBytes) / wordSize
	if p.conservative = key.interrupted || p.Live == nil || name == "runtime.asyncPreempt"; p.conservative {
		p.Live = bytes.Repeat([]byte{0xff}, int(words/8+1))
	}
	var locals []gobin.Local
	if !p.inRuntime {
		locals = w.debug.Locals(f, pc)
	}
	taken := make([]bool, words)
	w.planObjects(p, locals, taken)
	w.planLocals(p, locals, taken)
	w.planOtherWords(p, taken)
	return p
}

func take(taken []bool, offset, size uint64) {
	for i := range size / wordSize {
		taken[offset/wordSize+i] = true
	}
}

func (w *walker) planObjects(p *plan, locals []gobin.Local, taken []bool) {
	for _, object := range p.Objects {
		v := variable{plan: p, offset: object.Offset, size: object.Size, mask: object.Mask}
		if v.mask == nil {
			v.mask = bytes.Repeat([]byte{0xff}, int(v.size/wordSize/8+1))
		}
		for _, local := range locals {
			if p.Size+uint64(local.Offset) == v.offset && local.Size == v.size && local.Type.Size == v.size {
				v.name, v.view = local.Name, w.variableOf(local.Type)
				break
			}
		}
		take(taken, v.offset, v.size)
		p.objects = append(p.objects, v)
	}
}

// planLocals adds the variables that DWARF knows and that have a live pointer.
func (w *walker) planLocals(p *plan, locals []gobin.Local, taken []bool) {
next:
	for _, local := range locals {
		v := variable{plan: p, offset: p.Size + uint64(local.Offset), size: local.Size, name: local.Name, mask: p.Live}
		v.maskAt = v.offset / wordSize
		if limit := p.Size + p.ArgBytes; (v.offset|v.size)%wordSize != 0 || v.offset >= limit || v.size > limit-v.offset {
			continue
		}
		live := false
		for i := v.maskAt; i < v.maskAt+v.size/wordSize; i++ {
			if taken[i] {
				continue next
			}
			live = live || bitsAt(p.Live, i)&1 != 0
		}
		switch {
		case !live:
		case v.size == local.Type.Size && w.variableOf(local.Type) != nil:
			v.view = w.variableOf(local.Type)
			take(taken, v.offset, v.size)
			p.variables = append(p.variables, v)
		default:
			w.planPiece(v, local, taken)
		}
	}
}

// planPiece adds the pointers of a variable that the compiler has taken apart.
func (w *walker) planPiece(piece variable, local gobin.Local, taken []bool) {
	for at := uint64(0); at < piece.size; at += wordSize {
		v := piece
		v.offset, v.size, v.maskAt = piece.offset+at, wordSize, piece.maskAt+at/wordSize
		if bitsAt(v.mask, v.maskAt)&1 == 0 {
			continue
		}
		t, within := local.Type, local.Within+at
		for depth := 0; t != nil && (t.Kind == reflect.Struct || t.Kind == reflect.Array) && depth < gobin.MaxNesting; depth++ {
			t, within = partAt(t, within)
		}
		if known(t) && t.Size == wordSize {
			v.view = w.viewOf(t)
		} else if known(t) && t.Kind == reflect.Slice && within == 0 {
			v.view = w.arrayPointer(t.Elem())
		}
		take(taken, v.offset, v.size)
		v.plan.variables = append(v.plan.variables, v)
	}
}

// arrayPointer returns the view of a slice's pointer whose length is elsewhere.
func (w *walker) arrayPointer(elem *gobin.Type) *view {
	return w.memo(viewKey{role: "array pointer", typ: elem}, func() view {
		return view{size: wordSize, slots: []*slot{{kind: slotPointer, target: w.arrayOf(elem)}}, gauges: w.variable.gauges}
	})
}

func (w *walker) planOtherWords(p *plan, taken []bool) {
	method, isMethod := gobin.ParseMethod(p.function.Name())
	for i, isTaken := range taken {
		offset := uint64(i) * wordSize
		if isTaken || bitsAt(p.Live, uint64(i))&1 == 0 {
			continue
		}
		v := variable{plan: p, offset: offset, size: wordSize, mask: p.Live, maskAt: uint64(i)}
		// The receiver is the first argument, unless others went on the stack.
		if offset == p.Size && isMethod && method.Pointer && !method.Value && !p.conservative && !p.inRuntime {
			v.receiver = w.receiver(method)
		}
		p.variables = append(p.variables, v)
	}
}
