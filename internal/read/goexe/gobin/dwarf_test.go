package gobin

import (
	"bytes"
	"compress/flate"
	"debug/dwarf"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestAnyPartOfADeflatedSectionCanBeReadAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	want := make([]byte, 8*pieceBytes)
	for i := range want {
		if want[i] = byte(random.IntN(16)); i > 1000 && i/50%2 == 0 {
			want[i] = want[i-1000]
		}
	}
	var packed bytes.Buffer
	w, err := flate.NewWriter(&packed, flate.BestSpeed)
	must(t, err)
	_, err = w.Write(want)
	must(t, err)
	must(t, w.Close())
	s := newDeflatedSection(io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len())), uint64(len(want)))
	if got, _ := io.ReadAll(s.stream()); !bytes.Equal(got, want) || len(s.marks) <= recentPieces {
		t.Fatalf("the stream differs, or has only %d marks", len(s.marks))
	}
	for range 30 {
		offset, size := random.Uint64N(uint64(len(want))+100), random.Uint64N(pieceBytes)
		rest := tail(want, offset)
		if !bytes.Equal(s.bytes(offset, size), rest[:min(size, uint64(len(rest)))]) {
			t.Fatalf("%d bytes at %d differ", size, offset)
		}
	}
}

func TestEveryGlobalAndVariableIsAsPackageDWARFReadsIt(t *testing.T) {
	for _, linkFlag := range []string{"", "-compressdwarf=false"} {
		b, file := load(t, compile(t, linkFlag))
		d := index(t, b)
		data, err := file.DWARF()
		must(t, err)
		var globals, depth int
		var function uint64
		variables := map[uint64]int{}
		for r := data.Reader(); ; {
			e, err := r.Next()
			must(t, err)
			if e == nil {
				break
			}
			name, _ := e.Val(dwarf.AttrName).(string)
			location, _ := e.Val(dwarf.AttrLocation).([]byte)
			switch {
			case e.Tag == 0:
				depth--
			case e.Tag == dwarf.TagVariable && depth == 1 && d.mayHoldPointers(Word(location, 1), []byte(name)):
				globals++
				want := Global{Name: name, Addr: Word(location, 1), typ: entryOffset(e.Val(dwarf.AttrType).(dwarf.Offset))}
				typ, err := data.Type(dwarf.Offset(want.typ))
				must(t, err)
				if got := d.TypeOf(want); !slices.Contains(d.Globals(), want) || got == nil || int64(got.Size) != typ.Size() {
					t.Errorf("%q: %s is missing, or %+v is not a %s", linkFlag, name, got, typ)
				}
			case depth == 1:
				function, _ = e.Val(dwarf.AttrLowpc).(uint64)
			case isVariable(e.Tag) && function != 0:
				variables[function]++
			}
			if e.Children {
				depth++
			}
		}
		if globals < 50 || globals != len(d.Globals()) || len(variables) < 500 {
			t.Errorf("%q: %d globals, want %d; %d functions", linkFlag, len(d.Globals()), globals, len(variables))
		}
		for entry, want := range variables {
			got := d.variablesOf(entry)
			if len(got) != want || slices.ContainsFunc(got, func(v variable) bool { return v.typ == 0 }) {
				t.Fatalf("%q: %s has %+v, want %d variables with types", linkFlag, b.FuncAt(entry).Name(), got, want)
			}
		}
	}
}

func TestDWARFNamesWhatDescriptorsDoNot(t *testing.T) {
	b, _ := load(t, compile(t, ""))
	d := index(t, b)
	shelf := d.Struct("main", "shelf")
	books, ok := shelf.Field("books")
	if !ok || shelf.Addr != 0 || books.Offset != 8 || books.Type.Elem().Elem() != b.Lookup("main", "book") {
		t.Fatalf("shelf = %+v", shelf)
	}
	if methods := b.Methods(shelf); !slices.Equal(methods, []string{"clear"}) {
		t.Errorf("methods = %v, want the one that was inlined", methods)
	}
	var captures []string
	for _, f := range d.Captures(b.FuncNamed("main.shelve.func1").Start) {
		captures = append(captures, f.Name+" "+f.Type.Name)
	}
	if got := strings.Join(captures, ", "); got != "added *main.book, sequel *main.book" {
		t.Errorf("captures = %s", got)
	}
	f, onStack := b.FuncNamed("main.shelve"), false
	for inst := range f.Instructions() {
		onStack = onStack || slices.ContainsFunc(d.Locals(f, inst.PC), func(l Local) bool { return l.Name == "added" })
	}
	if !onStack {
		t.Error("the local is nowhere on the stack")
	}
}

func TestSymbolsNameGlobalsWhereThereIsNoDWARF(t *testing.T) {
	b, file := load(t, compile(t, "-w"))
	want := Global{Name: "main.library", Addr: symbolsOf(t, file)["main.library"].Value, Size: 32}
	if !slices.Contains(index(t, b).Globals(), want) {
		t.Errorf("%+v is missing", want)
	}
}

func TestDamagedDWARFLosesOnlyNames(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, linkFlag := range []string{"", "-compressdwarf=false"} {
		intact := compile(t, linkFlag)
		_, file := load(t, intact)
		for round := range 24 {
			s := file.Section([]string{".debug_info", ".debug_abbrev", ".debug_loclists", ".debug_addr"}[round%4])
			exe := slices.Clone(intact)
			for range 1 + round {
				// Half of the damage is to the headers.
				reach := []uint64{min(s.FileSize, 32), s.FileSize}[round/4%2]
				exe[s.Offset+random.Uint64N(reach)] = byte(random.Uint32())
			}
			b, _ := load(t, exe)
			d := index(t, b)
			for _, g := range d.Globals() {
				d.TypeOf(g)
			}
			for i := 0; i < b.funcCount(); i += 20 {
				f := b.funcByIndex(i)
				d.Locals(f, f.Start+f.Size()/2)
				d.Captures(f.Start)
			}
			if b.Lookup("main", "book") == nil || len(b.Uses()) == 0 {
				t.Fatalf("%q, round %d: more than DWARF was lost", linkFlag, round)
			}
		}
	}
}
