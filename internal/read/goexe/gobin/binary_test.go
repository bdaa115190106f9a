package gobin

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
)

func TestPagesAndScansGiveTheBytesOfTheFile(t *testing.T) {
	b, file := load(t, compile(t, ""))
	section := file.Section(".text")
	want, err := section.Data()
	must(t, err)
	for _, size := range []uint64{1, recordBytes, recordBytes + 1, 3 * pageBytes} {
		for at := uint64(pageStride - 300); at < 2*pageStride; at += 7 {
			if !bytes.Equal(b.Bytes(section.Addr+at, size), want[at:][:size]) {
				t.Fatalf("%d bytes at %d differ", size, at)
			}
		}
	}
	var scanned []byte
	for addr, chunk := range b.scan(addrspace.Range{Start: section.Addr, End: section.Addr + section.Size}, 16) {
		scanned = append(scanned[:addr-section.Addr], chunk...)
	}
	if !bytes.Equal(scanned, want) {
		t.Error("the scan differs")
	}
	if b.Bytes(b.Image.Start-1, 1) != nil || b.Bytes(section.Addr, 1<<40) != nil {
		t.Error("bytes outside the segments were read")
	}
}

func TestFunctionsAndGlobalsAreWhereTheSymbolsSay(t *testing.T) {
	for _, goarch := range []string{"amd64", "arm64"} {
		t.Run(goarch, func(t *testing.T) { checkSymbols(t, compileFor(t, goarch, "")) })
	}
}

func checkSymbols(t *testing.T, exe []byte) {
	b, file := load(t, exe)
	symbols := symbolsOf(t, file)
	for _, name := range []string{"runtime.mallocgc", "main.shelve", "main.main"} {
		if f := b.FuncNamed(name); f.Start != symbols[name].Value || f.Name() != name || !b.IsEntry(f.Start) {
			t.Errorf("%s is %q at %#x, want %#x", name, f.Name(), f.Start, symbols[name].Value)
		}
	}
	for _, name := range []string{"main.(*shelf).clear", "ain.shelve", "main.absent"} {
		if b.FuncNamed(name).Valid() {
			t.Errorf("%s has no code of its own, but was found", name)
		}
	}
	for name, want := range map[string]int{"main.main": 0, "main.shelve": 2, "runtime.growslice": 5} {
		if got, known := b.FuncNamed(name).MaxArguments(); got != want || !known {
			t.Errorf("%s takes %d registers (%v), want %d", name, got, known, want)
		}
	}
	controller := b.GlobalReceiver("runtime.gcControllerCommit", "runtime.(*gcControllerState).commit")
	if want := symbols["runtime.gcController"].Value; controller != want {
		t.Errorf("the receiver is %#x, want %#x", controller, want)
	}
	reader := symbols["main.reader"].Value
	if used := b.GlobalsUsedBy("main.shelve"); !slices.Contains(used, reader) {
		t.Errorf("main.shelve uses %#x, want also %#x", used, reader)
	}
	i := slices.IndexFunc(b.Uses(), func(u Use) bool { return u.Addr == reader })
	if i < 0 || b.Uses()[i].Function != "main.shelve" || b.Uses()[i].Initial {
		t.Errorf("main.reader is not tied to main.shelve")
	}
	if closure := b.ClosureType(symbols["main.shelve.func1"].Value); closure == nil || len(closure.Fields()) != 3 {
		t.Errorf("the closure is a %+v, want a struct with two captures", closure)
	}
}

func TestAllCompiledARMCodeIsDecodedAndTheQuickScanAgrees(t *testing.T) {
	b, _ := load(t, compileFor(t, "arm64", ""))
	references := 0
	for i := range b.funcCount() {
		f := b.funcByIndex(i)
		if !f.Valid() || !strings.HasSuffix(f.Calls(f.Start)[0].File, ".go") {
			continue
		}
		var decoded, scanned []uint64
		for inst := range f.Instructions() {
			// Constants may follow the last instruction, and have no line.
			if inst.Op == arch.Invalid && f.Calls(inst.PC)[0].Line > 0 {
				t.Errorf("%s: %x at %#x is not decoded", f.Name(), b.Bytes(inst.PC, 4), inst.PC)
			}
			for _, o := range []arch.Operand{inst.Dst, inst.Src} {
				if addr, fixed := o.Fixed(); fixed && (inst.Op == arch.Address || o.Bytes >= WordSize) {
					decoded = append(decoded, addr)
				}
			}
		}
		for ref := range b.Arch.References(b.Bytes(f.Start, f.Size()), f.Start) {
			scanned = append(scanned, ref.Target)
		}
		if references += len(scanned); !slices.Equal(decoded, scanned) {
			t.Errorf("%s: the decoder has %x, and the scan %x", f.Name(), decoded, scanned)
		}
	}
	if references < 1000 {
		t.Errorf("the runtime has only %d references", references)
	}
}

func TestStructsAreFoundByNameAndByShape(t *testing.T) {
	b, _ := load(t, compile(t, "-s"))
	book := b.Lookup("main", "book")
	if book == nil || book != b.Lookup("main", "main.book") || b.Lookup("os", "book") != nil || !b.Mentioned(book) {
		t.Fatalf("book = %+v", book)
	}
	if !slices.Contains(b.StructsLike(16, 24, 0b101), book) {
		t.Error("its own shape does not find it")
	}
	if slices.Contains(b.StructsLike(16, 24, 0b001), book) || slices.Contains(b.StructsLike(24, 32, 0b101), book) {
		t.Error("another shape finds it")
	}
}

// A build without inlining checks a lock, another global, just before the call.
func TestAReceiverIsWhatIsInItsRegisterAtTheCall(t *testing.T) {
	const lock, controller, check, commit = 0x1000, 0x2000, 0x400100, 0x400200
	abi := arch.ABI{Arguments: []arch.Register{0}}
	register := func(r arch.Register) arch.Operand {
		return arch.Operand{Kind: arch.InRegister, Base: r, Bytes: WordSize}
	}
	address := func(r arch.Register, addr int64) arch.Inst {
		global := arch.Operand{Kind: arch.InMemory, Base: arch.NoRegister, Index: arch.NoRegister, Value: addr}
		return arch.Inst{Op: arch.Address, Dst: register(r), Src: global, Writes: 1 << r}
	}
	call := func(target int64) arch.Inst {
		return arch.Inst{Op: arch.Call, Src: arch.Operand{Kind: arch.Constant, Value: target}, Writes: 0xffff}
	}
	move := arch.Inst{Op: arch.Move, Dst: register(0), Src: register(2), Writes: 1}
	for name, c := range map[string]struct {
		code []arch.Inst
		want uint64
	}{
		"after another call":  {[]arch.Inst{address(0, lock), call(check), address(0, controller), call(commit)}, controller},
		"by another register": {[]arch.Inst{address(0, lock), address(2, controller), move, call(commit)}, controller},
		"lost in a call":      {[]arch.Inst{address(0, lock), call(check), call(commit)}, 0},
		"overwritten":         {[]arch.Inst{address(0, lock), move, call(commit)}, 0},
		"on another path":     {[]arch.Inst{address(0, lock), {Op: arch.Jump}, call(commit)}, 0},
	} {
		if got := firstArgument(slices.Values(c.code), commit, abi); got != c.want {
			t.Errorf("%s: got %#x, want %#x", name, got, c.want)
		}
	}
}

func TestAnInterruptedIndexLeavesNothingHalfDone(t *testing.T) {
	b, _ := load(t, compile(t, ""))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := b.Index(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
	if d := index(t, b); len(d.Globals()) == 0 || len(b.Uses()) == 0 || index(t, b) != d {
		t.Error("the next index is empty, or is made twice")
	}
}

func TestTheEstimateCoversAllThatIndexingAllocates(t *testing.T) {
	for _, linkFlag := range []string{"", "-compressdwarf=false", "-w", "-s"} {
		b, _ := load(t, compile(t, linkFlag))
		pending := b.PendingBytes()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		index(t, b)
		runtime.ReadMemStats(&after)
		if took := int64(after.TotalAlloc - before.TotalAlloc); took > pending || b.PendingBytes() >= pending {
			t.Errorf("%q: took %d bytes of %d, and %d are still pending", linkFlag, took, pending, b.PendingBytes())
		}
	}
}
