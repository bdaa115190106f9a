package mutators

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// maxCandidateBytes is how much code is searched for one focus. It has room for
// package net/http, and takes about half a second.
const maxCandidateBytes = 1 << 20

// The ranks of candidates, in the order in which they are read.
const (
	// rankOwner is for the methods of the collection's owner, and for the functions that
	// use the variable that holds it.
	rankOwner = iota + 1
	// rankPackage is for the rest of the owner's package, which alone can name an unexported field.
	rankPackage
	rankOuterOwner
	// rankInlined is for the functions into which some of the owner's package was inlined.
	rankInlined
	rankOuterPackage
)

// A function is one that has been read, with what is known of it from outside.
type function struct {
	*flow.Function
	name string
	// arguments and captures are what its receiver's type or its callers say.
	arguments [flow.ArgumentCount]pointer
	captures  map[int64]pointer
	callers   []caller
	// ownsVariable is set if it is, or is written in, the function of a local variable on the route.
	ownsVariable bool
	// lengths are the values that the length of a local slice in focus takes.
	lengths map[flow.Value]bool
	// adds and removes are set if it leads to an adder or a remover.
	adds, removes bool
}

// A caller is a direct call of a function.
type caller struct {
	*function
	call *flow.Call
}

// functionAt returns nil for one that cannot be read.
func (s *study) functionAt(entry uint64) *function {
	return memo.Get(s.functions, entry, func() *function {
		if read := s.flow.Read(s.binary.FuncAt(entry)); read != nil && read.Start == entry {
			return &function{Function: read, name: read.Name()}
		}
		return nil
	})
}

// callee returns the function that f calls directly, if that has been read.
func (s *study) callee(f *function, call *flow.Call) *function {
	entry, _ := f.Constant(call.Target)
	return s.functions[uint64(entry)]
}

// A pattern ranks functions by their names: as methods of one anchor's owner,
// or as part of its package.
type pattern struct {
	// prefix starts the names in the owner's package, and receiver lies in those of its methods.
	prefix, receiver []byte
	inner            bool
}

func patternFor(owner *gobin.Type, inner bool) pattern {
	last := strings.LastIndexByte(owner.Package, '/') + 1
	return pattern{
		prefix:   []byte(owner.Package[:last] + strings.ReplaceAll(owner.Package[last:], ".", "%2e") + "."),
		receiver: []byte("(*" + bareName(owner)), inner: inner,
	}
}

// bareName returns a type's name without its package and its type arguments.
func bareName(t *gobin.Type) string { return lastName.FindString(t.Generic()) }

func (p pattern) rank(name []byte) (own, inlined int) {
	inPackage := bytes.HasPrefix(name, p.prefix)
	// A method's closure that was inlined is named after the package that it was inlined into.
	_, rest, isMethod := bytes.Cut(name, p.receiver)
	isWhole := len(rest) > 0 && (rest[0] == ')' || rest[0] == '[')
	isMethod = isMethod && isWhole && (inPackage || bytes.Contains(rest, []byte(".func")))
	switch {
	case isMethod && p.inner:
		return rankOwner, rankOwner
	case isMethod:
		return rankOuterOwner, rankOuterOwner
	case inPackage && p.inner:
		return rankPackage, rankInlined
	case inPackage:
		return rankOuterPackage, 0
	default:
		return 0, 0
	}
}

// variableOwner returns the short name of the function whose variable holds the collection, or leads to it.
func (s *study) variableOwner() string {
	return cmp.Or(s.anchors[0].function, enclosing(s.local.Owner))
}

func (s *study) ownsVariable(name string) bool {
	return s.variableOwner() != "" && enclosing(symbol.Short(name)) == s.variableOwner()
}

func (s *study) rankCandidates() []gobin.Match {
	var patterns []pattern
	var matches []gobin.Match
	usersOf := func(addr, size uint64, rank int) {
		for _, f := range s.binary.FuncsUsing(addrspace.Range{Start: addr, End: addr + size}) {
			matches = append(matches, gobin.Match{Func: f, Rank: rank})
		}
	}
	for _, a := range s.anchors {
		switch {
		case a.owner != nil && a.owner.Package != "":
			patterns = append(patterns, patternFor(a.owner, a.inner))
		case a.address != 0:
			usersOf(a.address, a.typ.Size, rankOwner)
		}
		if unnamed := a.owner != nil && a.owner.Package == ""; a.inner && (a.exported || unnamed) {
			// Any package may change it. Those that do mostly mention its type.
			if t := mentioned(a.typ); t != nil && t.Addr != 0 {
				usersOf(t.Addr, 1, rankOuterPackage)
			}
			patterns = append(patterns, pattern{prefix: []byte("main."), receiver: []byte("main.")})
		}
	}
	if hop := s.hops[s.anchors[0].hop]; hop.Owner != nil && s.binary.IsGlobal(hop.Address) {
		usersOf(hop.Address, hop.Type.Size, rankOwner)
	}
	if r := s.untyped; r.End != 0 {
		usersOf(r.Start, r.End-r.Start, rankPackage)
	}
	for _, addr := range slices.Sorted(maps.Keys(s.statics)) {
		usersOf(addr, gobin.WordSize, rankOwner)
	}
	variable := []byte(lastName.FindString(strings.TrimSuffix(s.variableOwner(), "[...]")))
	return append(matches, s.binary.FuncsWith(func(name []byte) (own, inlined int) {
		if len(variable) > 0 && bytes.Contains(name, variable) && s.ownsVariable(string(name)) {
			return rankOwner, rankOwner
		}
		for _, p := range patterns {
			if o, i := p.rank(name); o > 0 && (own == 0 || o < own) {
				own, inlined = o, i
			}
		}
		return own, inlined
	})...)
}

// mentioned returns the type whose descriptor the code needs to add to a collection of type t.
func mentioned(t *gobin.Type) *gobin.Type {
	if t.Kind == reflect.Slice {
		return t.Elem()
	}
	return t
}

func (s *study) readCandidates() {
	matches := s.rankCandidates()
	slices.SortStableFunc(matches, func(a, b gobin.Match) int { return cmp.Compare(a.Rank, b.Rank) })
	var bytesRead uint64
	for _, m := range matches {
		if _, seen := s.functions[m.Start]; seen || symbol.InRuntime(m.Name()) {
			continue
		}
		var f *function
		if bytesRead += m.Size(); bytesRead <= maxCandidateBytes {
			f = s.functionAt(m.Start)
		} else if m.Rank != rankOuterPackage {
			s.cutShort = errTooMuchCode
		}
		if f != nil {
			f.ownsVariable = s.ownsVariable(f.name) || m.Rank == rankOwner && slices.ContainsFunc(m.Inlined(), s.ownsVariable)
			s.candidates = append(s.candidates, f)
		}
	}
	for _, f := range s.candidates {
		for i := range f.Calls {
			if callee := s.callee(f, &f.Calls[i]); callee != nil {
				callee.callers = append(callee.callers, caller{f, &f.Calls[i]})
			}
		}
	}
}

var otherType = &gobin.Type{Name: "other"}

// receiverOf returns the struct that a method's first argument points at, or nil.
func (s *study) receiverOf(name string) *gobin.Type {
	m, ok := gobin.ParseMethod(name)
	if !ok || m.Value || !m.Pointer {
		return nil
	}
	// Only the route says with which arguments a generic type is used.
	isReceiver := func(t *gobin.Type) bool { return t != nil && t.Package == m.Package && bareName(t) == m.Receiver }
	for _, hop := range slices.Backward(s.hops) {
		if isReceiver(hop.Owner) {
			return hop.Owner
		}
	}
	if isReceiver(s.collection) {
		return s.collection
	}
	// Even if the executable does not describe the type, it is known not to be
	// on the route.
	return cmp.Or(s.debug.Struct(m.Package, m.Receiver), otherType)
}

// inferArguments gives each candidate the types of what its callers pass, and each
// closure those of what it captures.
func (s *study) inferArguments() {
	const rounds = 3 // a type is seldom handed through more functions that are not methods
	for _, f := range s.candidates {
		f.arguments, f.captures = [flow.ArgumentCount]pointer{{typ: s.receiverOf(f.name)}}, map[int64]pointer{}
		if t := s.binary.ClosureType(f.Start); t != nil {
			f.arguments[flow.ClosureArgument].typ = t
		}
	}
	for range rounds {
		for _, f := range s.candidates {
			s.scopeOf(f).handOn()
		}
	}
}

// handOn passes the types of this function's values on to the arguments of its
// callees and the captured variables of its closures.
func (c *scope) handOn() {
	// Keep only the type: the rest is true of this call, but perhaps not of the
	// callee's other calls.
	bare := func(v flow.Value) pointer {
		if p := c.pointer(v); p.typ != nil && p.offset == 0 && !p.guessed {
			return pointer{typ: p.typ, header: p.header, elements: p.elements, inField: p.inField && p.header}
		}
		return pointer{}
	}
	for _, call := range c.Calls {
		if callee := c.callee(c.function, &call); callee != nil && callee.captures != nil {
			for i, v := range call.Arguments[:flow.ClosureArgument] {
				if v != 0 && callee.arguments[i].typ == nil {
					callee.arguments[i] = bare(v)
				}
			}
		}
	}
	for _, closure := range c.Closures {
		if callee := c.functions[closure.Entry]; callee != nil && callee.captures != nil {
			for offset, v := range closure.Captures {
				if p := bare(v); p.typ != nil {
					callee.captures[offset] = p
				}
			}
		}
	}
}

// forget frees the functions that lead to no adder or remover. The others are needed
// to find the limits in each snapshot.
func (s *study) forget() {
	for _, f := range s.reaching(s.removers) {
		f.removes = true
	}
	maps.DeleteFunc(s.functions, func(_ uint64, f *function) bool { return f == nil || !f.adds && !f.removes })
	for _, f := range s.functions {
		f.callers = slices.DeleteFunc(f.callers, func(c caller) bool { return !c.adds && !c.removes })
	}
	s.candidates = nil
	clear(s.mentionsSeen)
}

// maxCallerDepth is how many calls may lie between a change and the code that decides on it.
const maxCallerDepth = 4

// reaching returns the functions that have one of the sites or call one that does, nearest first.
func (s *study) reaching(sites []*site) []*function {
	var all, level []*function
	for _, site := range sites {
		level = append(level, site.root)
	}
	seen := map[*function]bool{}
	for range maxCallerDepth + 1 {
		var next []*function
		for _, f := range level {
			if !seen[f] {
				seen[f], all = true, append(all, f)
				for _, c := range f.callers {
					next = append(next, c.function)
				}
			}
		}
		level = next
	}
	return all
}
