package gobin

// A Call is one function of a stack, which may have been inlined.
type Call struct {
	Function, File string
	Line           int
	Wrapper        bool
}

// An inlinedCall is a runtime.inlinedCall.
type inlinedCall struct {
	id         uint8
	nameOffset uint64
	// parentPC is an instruction that belongs to the caller, at the call's line.
	parentPC uint64
}

// maxInlineDepth ends a chain of callers that damage has made a circle.
const maxInlineDepth = 100

// inlinedCall returns an entry of f's tree of inlined calls, if there is one.
func (f Func) inlinedCall(index int64) (inlinedCall, bool) {
	const entrySize = 16
	tree := f.data(dataInline)
	if index < 0 || tree == 0 {
		return inlinedCall{}, false
	}
	entry := f.binary.Bytes(tree+uint64(index)*entrySize, entrySize)
	if entry == nil {
		return inlinedCall{}, false
	}
	return inlinedCall{id: entry[0], nameOffset: Uint(entry, 4, 4), parentPC: f.Start + Uint(entry, 8, 4)}, true
}

// Calls returns the calls that are in progress at pc, innermost first.
func (f Func) Calls(pc uint64) []Call {
	b := f.binary
	var calls []Call
	for {
		call := Call{Line: int(max(f.value(f.field(recordLines), pc), 0))}
		if file := f.value(f.field(recordFiles), pc); file >= 0 {
			call.File = b.cString(b.files, b.uint32(b.units.Start+4*(f.field(recordUnit)+uint64(file))))
		}
		inlined, ok := f.inlinedCall(f.value(f.valueTable(valueInline), pc))
		if !ok || len(calls) == maxInlineDepth {
			call.Function, call.Wrapper = f.Name(), f.IsWrapper()
			return append(calls, call)
		}
		call.Function, call.Wrapper = b.funcName(inlined.nameOffset), inlined.id == b.wrapperID
		calls, pc = append(calls, call), inlined.parentPC
	}
}

// Inlined returns the names of the functions that were inlined into f.
func (f Func) Inlined() []string {
	var names []string
	for call := range f.inlinedCalls() {
		names = append(names, f.binary.funcName(call.nameOffset))
	}
	return names
}
