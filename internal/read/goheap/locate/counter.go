package locate

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

// minCounted is the fewest members for which a counter is looked for. With fewer, an
// unrelated field could hold their number by chance.
const minCounted = 32

// lengthName matches the names that programs give to a count of members.
var lengthName = regexp.MustCompile(`(?i)^(n|len|length|size|count|cnt|num|used)$`)

// A counter is an integer field.
type counter struct {
	name  string
	addr  uint64
	bytes uint8
	value int64
}

// findCounter gives a ring, a chain or a tree its length word: the field, in the nearest
// struct above it that has one, that holds the number of members.
func (s *search) findCounter(in *Instance, t *trail, members int64) {
	if members < minCounted {
		return
	}
	for _, hop := range slices.Backward(in.Hops) {
		if hop.Owner == nil {
			continue
		}
		c, ok := pickCounter(s.counters(hop), members, in.Capacity)
		if !ok {
			continue
		}
		// Keep only the pointers that lead to the counter's struct: those from
		// there to the members change all the time.
		for t != nil && (t.isRoot || hop.OwnerAddress-t.from.addr >= uint64(len(t.from.Data))) {
			t = t.before
		}
		if t != nil && !t.from.isOnStack() {
			in.LengthAddress, in.LengthBytes, in.Pointers = c.addr, c.bytes, pointers(t.before)
		}
		return
	}
}

// pickCounter returns the only field whose name suggests a length and whose value is
// within an eighth of members. By value alone, a ring's tail or a serial number would
// pass until something is removed.
func pickCounter(all []counter, members, capacity int64) (counter, bool) {
	all = slices.DeleteFunc(all, func(c counter) bool {
		// A tree's root, or a list's sentinel, may have been counted at another holder.
		isNear := max(c.value-members, members-c.value) <= members/8
		return !isNear || c.value == capacity || !lengthName.MatchString(c.name)
	})
	if len(all) != 1 {
		return counter{}, false
	}
	return all[0], true
}

func (s *search) counters(hop Hop) (all []counter) {
	for _, f := range hop.Owner.Fields() {
		t, addr := f.Type, hop.OwnerAddress+f.Offset
		if inner, ok := t.Field("v"); ok && t.Package == "sync/atomic" {
			t, addr = inner.Type, addr+inner.Offset
		}
		if t.Kind < reflect.Int || t.Kind > reflect.Uint64 || t.Size < 4 {
			continue
		}
		word := s.Load(addr &^ (mem.WordSize - 1))
		all = append(all, counter{f.Name, addr, uint8(t.Size), int64(word >> (addr % mem.WordSize * 8) & mem.LowBits(t.Size*8))})
	}
	return all
}

// pointers returns the pointers along a trail, except those on a stack.
func pointers(t *trail) (all []Pointer) {
	for ; t != nil; t = t.before {
		if !t.isRoot && !t.from.isOnStack() {
			all = append(all, Pointer{t.from.addr + t.offset, mem.Word(t.from.Data, t.offset/mem.WordSize)})
		}
	}
	return all
}
