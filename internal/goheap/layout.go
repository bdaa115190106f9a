package goheap

import (
	"fmt"
	"strings"

	"github.com/leakhunt/leakhunt/internal/goheap/gobin"
)

// A member is an integer or pointer in one of the runtime's structs.
type member struct{ offset, size uint64 }

func (m member) in(data []byte) uint64 {
	if m.size == wordSize {
		return gobin.Word(data, m.offset)
	}
	return gobin.Uint(data, m.offset, m.size)
}

// A layout locates what is read of the runtime's structs. It comes from the
// binary's own descriptors.
type layout struct {
	span struct {
		size                                             uint64
		start, pages, state, class, slotBytes, slots     member
		allocated, freeIndex, allocBits, specials, large member
	}
	g struct {
		typ                                        *gobin.Type
		low, high, sp, pc, self, context, id       member
		status, syscallSP, syscallPC, entry, m     member
		waiting, deferred, panicking, vdsoSP, vdso member
	}
	special struct{ offset, kind member }
	// specialBytes is where the fields of each kind of special start.
	specialBytes uint64
	channel      struct {
		size                                        uint64
		length, capacity, buffer, elemBytes, elem   member
		sendIndex, receiveIndex, senders, receivers member
	}
	sudog    struct{ channel, next, link, isSelect member }
	deferred struct{ fn, link member }
}

// layoutReader remembers the first thing that it could not find.
type layoutReader struct {
	binary  *gobin.Binary
	missing string
}

// of returns a struct and a function that finds its members. A member may have
// several dotted paths, of which the first that exists counts.
func (r *layoutReader) of(name string) (*gobin.Type, func(paths ...string) member) {
	t := r.binary.Lookup("runtime", name)
	if t == nil {
		t = &gobin.Type{}
	}
	return t, func(paths ...string) member {
		for _, path := range paths {
			// The largest of these structs, runtime.m, has about 2 KB.
			if f, ok := t.Field(strings.Split(path, ".")...); ok && f.Type.Size <= wordSize && t.Size < 1<<14 {
				return member{f.Offset, f.Type.Size}
			}
		}
		if r.missing == "" {
			r.missing = "runtime." + name + "." + paths[0]
		}
		return member{}
	}
}

func readLayout(binary *gobin.Binary) (layout, error) {
	var l layout
	r := layoutReader{binary: binary}

	t, at := r.of("mspan")
	s := &l.span
	s.size, s.start, s.pages, s.state, s.class = t.Size, at("startAddr"), at("npages"), at("state"), at("spanclass")
	s.slotBytes, s.slots, s.allocated, s.freeIndex = at("elemsize"), at("nelems"), at("allocCount"), at("freeindex")
	s.allocBits, s.specials, s.large = at("allocBits"), at("specials"), at("largeType")

	t, at = r.of("g")
	g := &l.g
	g.typ, g.low, g.high, g.id, g.status = t, at("stack.lo"), at("stack.hi"), at("goid"), at("atomicstatus")
	g.sp, g.pc, g.self, g.context = at("sched.sp"), at("sched.pc"), at("sched.g"), at("sched.ctxt")
	g.syscallSP, g.syscallPC, g.entry, g.m = at("syscallsp"), at("syscallpc"), at("startpc"), at("m")
	g.waiting, g.deferred, g.panicking = at("waiting"), at("_defer"), at("_panic")
	_, at = r.of("m")
	g.vdsoSP, g.vdso = at("vdsoSP"), at("vdsoPC")

	t, at = r.of("special")
	l.specialBytes, l.special.offset, l.special.kind = t.Size, at("offset"), at("kind")

	t, at = r.of("hchan")
	c := &l.channel
	c.size, c.length, c.capacity, c.buffer = t.Size, at("qcount"), at("dataqsiz"), at("buf")
	c.elemBytes, c.elem, c.sendIndex, c.receiveIndex = at("elemsize"), at("elemtype"), at("sendx"), at("recvx")
	c.senders, c.receivers = at("sendq.first"), at("recvq.first")

	_, at = r.of("sudog")
	l.sudog.channel, l.sudog.next = at("c.maybeTraceablePtr.vu", "c"), at("next")
	l.sudog.link, l.sudog.isSelect = at("waitlink"), at("isSelect")

	_, at = r.of("_defer")
	l.deferred.fn, l.deferred.link = at("fn"), at("link")

	if r.missing != "" {
		return l, fmt.Errorf("%w: it does not describe %s, as an obfuscated or patched build may not", ErrUnsupported, r.missing)
	}
	return l, nil
}
