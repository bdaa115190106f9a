package trace

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/memo"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// wordBytes is the size of a pointer, and of an int.
const wordBytes = 8

// goCode names the addresses in a Go program's code. Without a binary it knows none.
type goCode struct {
	binary *gobin.Binary
	frames map[uint64]snapshot.Stack
	stores map[uint64]store
}

func newGoCode(binary *gobin.Binary) *goCode {
	return &goCode{binary: binary, frames: map[uint64]snapshot.Stack{}, stores: map[uint64]store{}}
}

func (c *goCode) has(pc uint64) bool { return c.binary != nil && c.binary.FuncAt(pc).Valid() }

// framesAt returns the calls in progress at pc, innermost first, without the compiler's wrappers.
func (c *goCode) framesAt(pc uint64) snapshot.Stack {
	return memo.Get(c.frames, pc, func() (frames snapshot.Stack) {
		for _, call := range c.binary.FuncAt(pc).Calls(pc) {
			if !call.Wrapper && call.Function != "runtime.goexit" {
				frames = append(frames, &snapshot.Frame{Function: call.Function, File: call.File, Line: call.Line})
			}
		}
		return frames
	})
}

// callers names return addresses, up to the first that is not Go's.
func (c *goCode) callers(returns []uint64) (stack snapshot.Stack) {
	for _, pc := range returns {
		if !c.has(pc - 1) {
			break
		}
		stack = append(stack, c.framesAt(pc-1)...)
	}
	return stack
}

// stackOf names a sample whose thread was at the Go instruction that holds pc.
func (c *goCode) stackOf(s *perf.Sample, pc uint64) snapshot.Stack {
	returns := s.Calls[1:]
	// A function without a frame does not save the frame pointer, so the kernel's
	// chain of calls skips its caller. That return address is on top of the stack.
	frame, ok := c.binary.FuncAt(pc).Frame(pc, math.MaxInt32)
	if ok && frame.ReturnAddress == 0 && len(s.Stack) >= wordBytes {
		returns = slices.Insert(slices.Clone(returns), 0, binary.LittleEndian.Uint64(s.Stack))
	}
	return slices.Concat(c.framesAt(pc), c.callers(returns))
}

// splitRuntime splits the runtime's frames at the start of a stack from the rest.
func splitRuntime(stack snapshot.Stack) (runtime, program snapshot.Stack) {
	i := 0
	for i < len(stack) && (symbol.InRuntime(stack[i].Function) || isBareAssembly(stack[i].Function)) {
		i++
	}
	return stack[:i], stack[i:]
}

// isBareAssembly reports whether a function is one of the runtime's that have no package in their names.
func isBareAssembly(function string) bool { return !strings.Contains(function, ".") }

// isAllocating reports whether the runtime's frames are those of its allocator.
func isAllocating(runtime snapshot.Stack) bool {
	return slices.ContainsFunc(runtime, func(f *snapshot.Frame) bool { return strings.HasPrefix(f.Function, "runtime.mallocgc") })
}
