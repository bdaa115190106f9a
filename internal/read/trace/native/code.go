// Package native turns a sample of a thread in C or C++ into a stack of names. It goes
// by the unwind tables that every library has for exceptions, so it needs neither frame
// pointers nor debug information.
package native

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// maxFrames is as many as the kernel follows.
	maxFrames = 127
	// rescanEvery bounds how often an unknown address has the mappings listed again. In a
	// JVM most stacks end at one.
	rescanEvery = 5 * time.Second
)

// Code is the machine code of one process. It reads a file when a stack first leads
// into it. It is not safe for concurrent use.
type Code struct {
	process   *proc.Process
	files     []*loadedFile
	scannedAt time.Time
}

// A loadedFile is the executable or a library, where the process has it.
type loadedFile struct {
	path   string
	extent addrspace.Range
	// file reads it when first called. It returns nil if it cannot be read.
	file func() *file
}

// New returns the code of a process.
func New(process *proc.Process) *Code { return &Code{process: process} }

// An Unwound is a sample's native frames.
type Unwound struct {
	// Stack has those that have a name, innermost first. If none has, it has the
	// innermost function's offset in its file.
	Stack snapshot.Stack
	// Return is the address at which the stack leaves native code, or zero if it could
	// not be followed that far. Entry is then the start of the function that returns
	// there, and Above the sampled stack above its return address.
	Return, Entry uint64
	Above         []byte
}

// Unwind follows a sample's stack until it ends or isManaged is true of an address.
func (c *Code) Unwind(s *perf.Sample, isManaged func(pc uint64) bool) Unwound {
	var u Unwound
	var nameless *snapshot.Frame
	at := frame{pc: s.Calls[0], sp: s.Registers[stackPointer], bp: s.Registers[framePointer]}
	stack := memory{start: at.sp, data: s.Stack}
	for range maxFrames {
		m := c.fileAt(at.pc)
		if m == nil || m.file() == nil {
			break
		}
		info := m.file().at(at.pc)
		switch {
		case info.name != "" && !strings.HasPrefix(info.name, "_cgo_"): // the Go stub after it says the same
			u.Stack = append(u.Stack, &snapshot.Frame{Function: info.name, File: m.path})
		case nameless == nil:
			nameless = &snapshot.Frame{Function: fmt.Sprintf("%#x", max(info.entry, m.extent.Start)-m.extent.Start), File: m.path}
		}
		caller, ok := info.rule.caller(at, stack)
		if !ok {
			break
		}
		if isManaged(caller.pc) {
			u.Return, u.Entry, u.Above = caller.pc, info.entry, stack.from(caller.sp)
			break
		}
		at = caller
		at.pc-- // into the call, which may be its function's last instruction
	}
	if len(u.Stack) == 0 && nameless != nil {
		u.Stack = snapshot.Stack{nameless}
	}
	return u
}

// fileAt returns the file that holds pc, or nil.
func (c *Code) fileAt(pc uint64) *loadedFile {
	holds := func(m *loadedFile) bool { return m.extent.Contains(pc) }
	if !slices.ContainsFunc(c.files, holds) && time.Since(c.scannedAt) > rescanEvery {
		c.scan()
	}
	if i := slices.IndexFunc(c.files, holds); i >= 0 {
		return c.files[i]
	}
	return nil
}

// scan lists the files. What cannot be listed or read only leaves stacks shorter.
func (c *Code) scan() {
	known := c.files
	c.files, c.scannedAt = nil, time.Now()
	libraries, _ := c.process.Libraries()
	for _, l := range libraries {
		m := &loadedFile{path: path.Base(l.Path), extent: addrspace.Range{Start: l.Ranges[0].Start, End: l.Ranges[len(l.Ranges)-1].End}}
		m.file = sync.OnceValue(func() *file { return readFile(l) })
		if i := slices.IndexFunc(known, func(k *loadedFile) bool { return k.path == m.path && k.extent == m.extent }); i >= 0 {
			m = known[i]
		}
		c.files = append(c.files, m)
	}
}

// memory is a piece of a process, or of a file as it is loaded.
type memory struct {
	start uint64
	data  []byte
}

// from returns the bytes from addr on, or none.
func (m memory) from(addr uint64) []byte {
	if addr-m.start > uint64(len(m.data)) {
		return nil
	}
	return m.data[addr-m.start:]
}

func (m memory) word(addr uint64) (uint64, bool) {
	if data := m.from(addr); len(data) >= wordBytes {
		return binary.LittleEndian.Uint64(data), true
	}
	return 0, false
}

func sectionOf(f *elf.File, name string) memory {
	// The tables of the largest libraries have a few tens of megabytes.
	const maxBytes = 128 << 20
	s := f.Section(name)
	if s == nil || s.Size > maxBytes {
		return memory{}
	}
	data, _ := s.Data()
	return memory{s.Addr, data}
}
