package native

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"

	"github.com/ianlancetaylor/demangle"

	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// A file is the symbols and unwind tables of an executable or library.
type file struct {
	// bias is what the loader has added to the file's addresses.
	bias uint64
	// symbols are the functions, by address.
	symbols []elf.Symbol
	tables  tables
	known   map[uint64]place
}

// A place is what a file says of one instruction. Any part may be missing.
type place struct {
	name string
	// entry is where its function starts in the process.
	entry uint64
	rule  rule
}

// readFile returns nil for a file that cannot be read, or is not ELF for this processor.
func readFile(l proc.Library) *file {
	const pageMask = 0xfff
	r, err := l.Open()
	if err != nil {
		return nil
	}
	defer r.Close()
	parsed, err := elf.NewFile(r)
	if err != nil || parsed.Machine != elf.EM_X86_64 {
		return nil
	}
	f := &file{known: map[uint64]place{}, tables: tables{sectionOf(parsed, ".eh_frame_hdr"), sectionOf(parsed, ".eh_frame")}}
	if i := slices.IndexFunc(parsed.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD }); i >= 0 {
		f.bias = l.Ranges[0].Start - parsed.Progs[i].Vaddr&^pageMask
	}
	if f.symbols, err = parsed.Symbols(); err != nil { // it is stripped, but still names what it exports
		f.symbols, _ = parsed.DynamicSymbols()
	}
	f.symbols = slices.Clone(slices.DeleteFunc(f.symbols, func(s elf.Symbol) bool {
		return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0
	}))
	// Of several names for one function the shortest comes last, and is used: malloc, not __libc_malloc.
	slices.SortFunc(f.symbols, func(a, b elf.Symbol) int {
		return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(len(b.Name), len(a.Name)), cmp.Compare(a.Name, b.Name))
	})
	return f
}

func (f *file) at(pc uint64) place {
	p, ok := f.known[pc]
	if !ok {
		var entry uint64
		if p.rule, entry = f.tables.ruleAt(pc - f.bias); entry != 0 {
			p.entry = entry + f.bias
		}
		p.name = f.nameAt(pc - f.bias)
		f.known[pc] = p
	}
	return p
}

// nameAt returns "" between two symbols, where the one before would be a wrong guess.
func (f *file) nameAt(addr uint64) string {
	i := sort.Search(len(f.symbols), func(i int) bool { return f.symbols[i].Value > addr }) - 1
	if i < 0 || addr-f.symbols[i].Value >= f.symbols[i].Size {
		return ""
	}
	return demangle.Filter(f.symbols[i].Name, demangle.NoParams, demangle.NoEnclosingParams, demangle.NoTemplateParams, demangle.NoClones)
}
