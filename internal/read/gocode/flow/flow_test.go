package flow_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/gocode/codetest"
	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// written writes a value out, as in "load(arg0+16)+1".
func written(f *flow.Function, v flow.Value) string {
	switch t := f.Term(v); t.Op {
	case flow.Constant:
		return fmt.Sprint(t.N)
	case flow.Argument:
		return fmt.Sprint("arg", t.N)
	case flow.Offset:
		return fmt.Sprintf("%s%+d", written(f, t.A), t.N)
	case flow.Load:
		return "load(" + written(f, t.A) + ")"
	case flow.Merge:
		var inputs []string
		for _, in := range f.Inputs(v) {
			inputs = append(inputs, written(f, in.Value))
		}
		slices.Sort(inputs)
		return fmt.Sprint(inputs)
	default:
		return "?"
	}
}

func TestCompiledFunctionsAreReadAsTheyWereWritten(t *testing.T) {
	codetest.ForEachProcessor(t, "testdata/program", func(t *testing.T, binary *gobin.Binary) {
		reader := flow.NewReader(binary)
		for name, check := range map[string]func(*testing.T, *flow.Function){
			"increment": storesAFieldPlusOne,
			"evict":     deletesOnlyPastItsLimit,
			"nested":    callsAtEachDepthOfLoop,
			"checked":   hasNoWayToItsPanic,
			"choose":    returnsEitherOfTwoValues,
			"dispatch":  reachesEveryCaseOfItsJumpTable,
			"capture":   makesAClosureOfItsArgument,
		} {
			t.Run(name, func(t *testing.T) {
				f := reader.Read(binary.FuncNamed("main." + name))
				if f == nil || slices.ContainsFunc(slices.Collect(f.Instructions()), isInvalid) {
					t.Fatalf("read as %+v", f)
				}
				check(t, f)
			})
		}
		if f := reader.Read(binary.FuncNamed("main.missing")); f != nil {
			t.Errorf("a function that is not there was read as %+v", f)
		}
	})
}

func isInvalid(inst arch.Inst) bool { return inst.Op == arch.Invalid }

func storesAFieldPlusOne(t *testing.T, f *flow.Function) {
	if len(f.Stores) != 1 {
		t.Fatalf("got %d stores", len(f.Stores))
	}
	if to, value := written(f, f.Stores[0].Address), written(f, f.Stores[0].Value); to != "arg0+16" || value != "load(arg0+16)+1" {
		t.Errorf("it stores %s at %s", value, to)
	}
}

func deletesOnlyPastItsLimit(t *testing.T, f *flow.Function) {
	if len(f.Calls) != 1 || f.Calls[0].Routine != flow.MapDelete || written(f, f.Calls[0].Arguments[1]) != "load(arg0+32)" {
		t.Fatalf("got the calls %+v", f.Calls)
	}
	block := f.Calls[0].Block
	a, b, condition := f.Comparison(f.Blocks[block].Dominator, block)
	if condition == arch.Less {
		a, b, condition = b, a, condition.Swapped()
	}
	if condition != arch.Greater || written(f, a) != "load(arg0+16)" || written(f, b) != "load(arg0+24)" {
		t.Errorf("it deletes on condition %d of %s and %s", condition, written(f, a), written(f, b))
	}
}

func callsAtEachDepthOfLoop(t *testing.T, f *flow.Function) {
	if len(f.Calls) != 4 {
		t.Fatalf("got %d calls", len(f.Calls))
	}
	for _, call := range f.Calls {
		if want, _ := f.Constant(call.Arguments[0]); f.Blocks[call.Block].LoopDepth != int(want) {
			t.Errorf("work(%d) is in %d loops", want, f.Blocks[call.Block].LoopDepth)
		}
	}
}

func hasNoWayToItsPanic(t *testing.T, f *flow.Function) {
	if len(f.Calls) > 0 || slices.ContainsFunc(f.Blocks, func(b flow.Block) bool { return len(b.Next) > 1 }) {
		t.Errorf("got the calls %+v and the blocks %+v", f.Calls, f.Blocks)
	}
}

func returnsEitherOfTwoValues(t *testing.T, f *flow.Function) {
	if len(f.Returns) != 1 {
		t.Fatalf("got %d returns", len(f.Returns))
	}
	if got := written(f, f.Returns[0].Results[0]); got != "[arg1 load(arg0+24)]" {
		t.Errorf("it returns %s", got)
	}
}

func reachesEveryCaseOfItsJumpTable(t *testing.T, f *flow.Function) {
	var got []int64
	for _, call := range f.Calls {
		n, _ := f.Constant(call.Arguments[0])
		got = append(got, n)
	}
	if slices.Sort(got); !slices.Equal(got, []int64{10, 11, 12, 13, 14, 15, 16, 17}) {
		t.Errorf("it calls work with %v", got)
	}
}

func makesAClosureOfItsArgument(t *testing.T, f *flow.Function) {
	if len(f.Closures) != 1 || written(f, f.Closures[0].Captures[gobin.WordSize]) != "arg0" {
		t.Errorf("got the closures %+v", f.Closures)
	}
}
