package corefile_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
	"github.com/leakhunt/leakhunt/internal/read/goheap/corefile"
)

// The made-up process: a position-independent program of a page of headers, a
// page of code and two pages of globals, and a heap below it.
const (
	corePage   = 0x1000
	coreBase   = 0x5555_0000_0000
	coreHeap   = 0xc0_0000_0000
	coreEntry  = 0x1010
	coreLastGC = 1_767_366_245_000_000_000
)

func coreBytes(values ...any) (data []byte) {
	for _, value := range values {
		data, _ = binary.Append(data, binary.LittleEndian, value)
	}
	return data
}

func coreELF(kind elf.Type, entry uint64, segments []elf.Prog64) []byte {
	header := elf.Header64{Type: uint16(kind), Machine: uint16(elf.EM_X86_64), Version: 1, Entry: entry, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: uint16(len(segments))}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	return coreBytes(header, segments)
}

func coreLoad(flags elf.ProgFlag, addr, offset, held, size uint64) elf.Prog64 {
	return elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(flags), Vaddr: addr, Off: offset, Filesz: held, Memsz: size}
}

func coreTestExecutable(codeBytes uint64) []byte {
	exe := bytes.Repeat([]byte("x"), 3*corePage)
	copy(exe, coreELF(elf.ET_DYN, coreEntry, []elf.Prog64{
		coreLoad(elf.PF_R|elf.PF_X, 0, 0, corePage+codeBytes, corePage+codeBytes),
		coreLoad(elf.PF_R|elf.PF_W, 2*corePage, 2*corePage, corePage, 2*corePage),
	}))
	return exe
}

func coreTestFile(exe []byte) []byte {
	note := func(kind uint32, body ...any) []byte {
		data := coreBytes(body...)
		return coreBytes(uint32(5), uint32(len(data)), kind, []byte("CORE\x00\x00\x00\x00"), data, make([]byte, -len(data)&3))
	}
	var registers [27]uint64
	for i := range registers {
		registers[i] = uint64(100 + i)
	}
	notes := slices.Concat(
		note(1, [32]byte{}, int32(4243), [76]byte{}, registers),
		note(3, [24]byte{}, int32(4242), [108]byte{}),
		note(6, []uint64{6, corePage, 9, coreBase + coreEntry, 0, 0}),
		note(0x46494c45, []uint64{1, corePage, coreBase, coreBase + 2*corePage, 0}, []byte("/srv/ingest (deleted)\x00")),
	)
	globals := make([]uint64, 2*corePage/8)
	globals[1] = coreLastGC + 5 // Another time, which is not in a memstats.
	stats := globals[10:]
	stats[0], stats[1], stats[2+2], stats[2+256+2], stats[2+512] = coreLastGC, 900, 300, coreLastGC, 259
	head := coreELF(elf.ET_CORE, 0, []elf.Prog64{
		{Type: uint32(elf.PT_NOTE), Off: 5 * corePage, Filesz: uint64(len(notes))},
		coreLoad(elf.PF_R|elf.PF_X, coreBase, corePage, corePage, corePage),
		coreLoad(elf.PF_R|elf.PF_W, coreBase+2*corePage, 2*corePage, 2*corePage, 2*corePage),
		coreLoad(elf.PF_R|elf.PF_W, coreHeap, 4*corePage, corePage, 2*corePage),
	})
	return coreBytes(head, make([]byte, corePage-len(head)), exe[:corePage], globals, bytes.Repeat([]byte("h"), corePage), notes)
}

func openCoreBytes(data, exe []byte) (*corefile.Core, *corefile.Image, error) {
	core, err := corefile.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, nil, err
	}
	im, err := core.Image(bytes.NewReader(exe))
	return core, im, err
}

func TestACoreGivesItsProcessThreadsAndMappings(t *testing.T) {
	exe := coreTestExecutable(corePage)
	core, im, err := openCoreBytes(coreTestFile(exe), exe)
	if err != nil {
		t.Fatal(err)
	}
	if core.PID != 4242 || core.ExecutablePath != "/srv/ingest" || im.LastGC().UnixNano() != coreLastGC {
		t.Errorf("pid %d, path %q, last GC %v", core.PID, core.ExecutablePath, im.LastGC())
	}
	pause, _ := im.Freeze(0)
	thread := arch.Thread{ID: 4243, PC: 116, SP: 119, Registers: [32]uint64{110, 112, 111, 105, 113, 114, 104, 119, 109, 108, 107, 106, 103, 102, 101, 100}}
	if got := pause.Threads(); !slices.Equal(got, []arch.Thread{thread}) {
		t.Errorf("threads %v", got)
	}
	want := []addrspace.Mapping{
		{Start: coreHeap, End: coreHeap + 2*corePage, Writable: true, Anonymous: true},
		{Start: coreBase, End: coreBase + corePage, Program: true},
		{Start: coreBase + corePage, End: coreBase + 2*corePage, Offset: corePage, Program: true},
		{Start: coreBase + 2*corePage, End: coreBase + 4*corePage, Offset: 2 * corePage, Writable: true, Program: true},
	}
	if got, _ := im.Mappings(); !slices.Equal(got, want) {
		t.Errorf("mappings %+v", got)
	}
}

func TestWhatACoreLeavesOutComesFromTheExecutableOrIsZero(t *testing.T) {
	exe := coreTestExecutable(corePage)
	_, im, err := openCoreBytes(coreTestFile(exe), exe)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		addr    uint64
		want    string
		missing int64
	}{
		{coreHeap - 2, "\x00\x00hh", 2},
		{coreHeap + corePage - 1, "h\x00\x00\x00", 3},
		{coreBase + 2*corePage - 2, "xx\x00\x00", 0}, // The core's globals, not the file's.
		{math.MaxUint64 - 1, "\x00\x00\x00\x00", 4},
	} {
		data := []byte("????")
		if missing, err := im.Read([]addrspace.Chunk{{Addr: c.addr, Data: data}}); err != nil || missing != c.missing || string(data) != c.want {
			t.Errorf("at %#x: %q, %d missing, %v", c.addr, data, missing, err)
		}
	}
}

func TestACoreCutAnywhereSaysSo(t *testing.T) {
	exe := coreTestExecutable(corePage)
	data := coreTestFile(exe)
	for size := 18; size < len(data); size += 13 {
		if _, _, err := openCoreBytes(data[:size], exe); !corefile.Is(data[:size]) || err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("at %d bytes: %v", size, err)
		}
	}
}

func TestACoreRefusesAnotherExecutableAndAnotherMachine(t *testing.T) {
	exe := coreTestExecutable(corePage)
	data := coreTestFile(exe)
	for _, wrong := range [][]byte{coreTestExecutable(corePage - 16), data, []byte("#!/bin/sh\n")} {
		if _, _, err := openCoreBytes(data, wrong); !errors.Is(err, corefile.ErrWrongExecutable) {
			t.Errorf("got %v", err)
		}
	}
	data[18] = byte(elf.EM_RISCV)
	if _, _, err := openCoreBytes(data, exe); err == nil || !strings.Contains(err.Error(), "RISCV") {
		t.Errorf("got %v", err)
	}
}

func FuzzCore(f *testing.F) {
	exe := coreTestExecutable(corePage)
	data := coreTestFile(exe)
	// Only the parts that are parsed are mutated: the headers and the notes.
	const headerBytes, notesOffset = 64 + 4*56, 5 * corePage
	f.Add(data[:headerBytes], data[notesOffset:], exe[:headerBytes])
	f.Fuzz(func(t *testing.T, headers, notes, exeHeaders []byte) {
		data, exe := slices.Concat(data[:notesOffset], notes), slices.Clone(exe)
		copy(exe, exeHeaders)
		copy(data[corePage:], exe[:corePage])
		copy(data, headers)
		_, im, err := openCoreBytes(data, exe)
		if err != nil {
			return
		}
		if last := im.LastGC(); !last.IsZero() && last.Before(time.Unix(1e9, 0)) {
			t.Errorf("last GC at %v", last)
		}
		mappings, _ := im.Mappings()
		for i, m := range mappings {
			if m.Start >= m.End || i > 0 && m.Start < mappings[i-1].End {
				t.Fatalf("mappings out of order: %+v", mappings)
			}
			chunks := []addrspace.Chunk{{Addr: m.Start - 8, Data: make([]byte, 64)}, {Addr: m.End - 8, Data: make([]byte, 64)}}
			if missing, _ := im.Read(chunks); missing < 0 || missing > 128 {
				t.Errorf("%d of 128 bytes missing", missing)
			}
		}
	})
}
