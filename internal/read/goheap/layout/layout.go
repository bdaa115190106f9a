// Package layout finds the members of the runtime's structs, which move from one Go
// release to the next.
package layout

import (
	"fmt"
	"strings"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

// A Member is an integer or pointer in one of the runtime's structs.
type Member struct{ Offset, Size uint64 }

// In returns the member's value, given the bytes of its struct.
func (m Member) In(data []byte) uint64 {
	if m.Size == mem.WordSize {
		return gobin.Word(data, m.Offset)
	}
	return gobin.Uint(data, m.Offset, m.Size)
}

// A Layout locates what is read of the runtime's structs. It comes from the
// binary's own descriptors.
type Layout struct {
	Span struct {
		Size                                             uint64
		Start, Pages, State, Class, SlotBytes, Slots     Member
		Allocated, FreeIndex, AllocBits, Specials, Large Member
	}
	G struct {
		Type                                            *gobin.Type
		Low, High, SP, PC, Link, Self, Context, ID      Member
		Status, SyscallSP, SyscallPC, Entry, Creator, M Member
		Waiting, Deferred, Panicking, VDSOSP, VDSOPC    Member
		WaitSince                                       Member
	}
	Special struct{ Offset, Kind Member }
	// SpecialBytes is where the fields of each kind of special start.
	SpecialBytes uint64
	Channel      struct {
		Size                                        uint64
		Length, Capacity, Buffer, ElemBytes, Elem   Member
		SendIndex, ReceiveIndex, Senders, Receivers Member
		Closed                                      Member
	}
	Sudog struct {
		Size                         uint64
		Channel, Next, Link, G, Elem Member
	}
	Deferred struct{ Func, Link, PC Member }
}

// layoutReader remembers the first thing that it could not find.
type layoutReader struct {
	binary  *gobin.Binary
	missing string
}

// of returns a struct and a function that finds its members. A member may have
// several dotted paths, of which the first that exists counts.
func (r *layoutReader) of(name string) (*gobin.Type, func(paths ...string) Member) {
	t := r.binary.Lookup("runtime", name)
	if t == nil {
		t = &gobin.Type{}
	}
	return t, func(paths ...string) Member {
		for _, path := range paths {
			// The largest of these structs, runtime.m, has about 2 KB.
			if f, ok := t.Field(strings.Split(path, ".")...); ok && f.Type.Size <= mem.WordSize && t.Size < 1<<14 {
				return Member{f.Offset, f.Type.Size}
			}
		}
		if r.missing == "" {
			r.missing = "runtime." + name + "." + paths[0]
		}
		return Member{}
	}
}

// Read finds the layout. Its error names the first member that is missing.
func Read(binary *gobin.Binary) (Layout, error) {
	var l Layout
	r := layoutReader{binary: binary}

	t, at := r.of("mspan")
	s := &l.Span
	s.Size, s.Start, s.Pages, s.State, s.Class = t.Size, at("startAddr"), at("npages"), at("state"), at("spanclass")
	s.SlotBytes, s.Slots, s.Allocated, s.FreeIndex = at("elemsize"), at("nelems"), at("allocCount"), at("freeindex")
	s.AllocBits, s.Specials, s.Large = at("allocBits"), at("specials"), at("largeType")

	t, at = r.of("g")
	g := &l.G
	g.Type, g.Low, g.High, g.ID, g.Status = t, at("stack.lo"), at("stack.hi"), at("goid"), at("atomicstatus")
	g.SP, g.PC, g.Self, g.Context = at("sched.sp"), at("sched.pc"), at("sched.g"), at("sched.ctxt")
	g.Link = at("sched.lr")
	g.SyscallSP, g.SyscallPC, g.Entry, g.M = at("syscallsp"), at("syscallpc"), at("startpc"), at("m")
	g.Waiting, g.Deferred, g.Panicking, g.Creator = at("waiting"), at("_defer"), at("_panic"), at("gopc")
	g.WaitSince = at("waitsince")
	_, at = r.of("m")
	g.VDSOSP, g.VDSOPC = at("vdsoSP"), at("vdsoPC")

	t, at = r.of("special")
	l.SpecialBytes, l.Special.Offset, l.Special.Kind = t.Size, at("offset"), at("kind")

	t, at = r.of("hchan")
	c := &l.Channel
	c.Size, c.Length, c.Capacity, c.Buffer = t.Size, at("qcount"), at("dataqsiz"), at("buf")
	c.ElemBytes, c.Elem, c.SendIndex, c.ReceiveIndex = at("elemsize"), at("elemtype"), at("sendx"), at("recvx")
	c.Senders, c.Receivers, c.Closed = at("sendq.first"), at("recvq.first"), at("closed")

	t, at = r.of("sudog")
	l.Sudog.Size = t.Size
	l.Sudog.Channel, l.Sudog.Next = at("c.maybeTraceablePtr.vu", "c"), at("next")
	l.Sudog.Link, l.Sudog.G, l.Sudog.Elem = at("waitlink"), at("g"), at("elem.vu", "elem")

	_, at = r.of("_defer")
	l.Deferred.Func, l.Deferred.Link, l.Deferred.PC = at("fn"), at("link"), at("pc")

	if r.missing != "" {
		return l, fmt.Errorf("%w: it does not describe %s, as an obfuscated or patched build may not", gobin.ErrUnsupported,
			r.missing)
	}
	return l, nil
}
