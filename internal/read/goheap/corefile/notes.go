package corefile

import (
	"bytes"
	"encoding/binary"
	"sort"
	"strings"
)

// maxCoreNoteBytes allows for Go's limit of 10,000 threads, each with 12 kB of
// vector registers, twice over.
const maxCoreNoteBytes = 256 << 20

// A coreFile is a range of addresses that had a file behind it.
type coreFile struct {
	start, end, offset uint64
	path               string
}

// readNotes reports whether the notes are well formed. Their layouts are those
// of linux/elfcore.h with 64-bit words.
func (c *Core) readNotes(notes []byte) bool {
	const (
		headerBytes                            = 12
		ntStatus, ntProcess, ntAuxv, ntFileMap = 1, 3, 6, 0x46494c45
	)
	padded := func(n uint64) uint64 { return (n + 3) &^ 3 }
	for len(notes) >= headerBytes {
		nameBytes, bodyBytes := uint64(binary.LittleEndian.Uint32(notes)), uint64(binary.LittleEndian.Uint32(notes[4:]))
		bodyStart := headerBytes + padded(nameBytes)
		if bodyStart+bodyBytes > uint64(len(notes)) {
			return false
		}
		body, ok := notes[bodyStart:][:bodyBytes], true
		if string(notes[headerBytes:][:nameBytes]) == "CORE\x00" {
			switch binary.LittleEndian.Uint32(notes[8:]) {
			case ntStatus:
				ok = c.readThreadNote(body)
			case ntProcess:
				ok = c.readProcessNote(body)
			case ntAuxv:
				c.readAuxvNote(body)
			case ntFileMap:
				ok = c.readFileNote(body)
			}
		}
		if !ok {
			return false
		}
		notes = notes[min(bodyStart+padded(bodyBytes), uint64(len(notes))):]
	}
	return true
}

func (c *Core) readThreadNote(body []byte) bool {
	const idOffset, registersOffset = 32, 112
	if len(body) < registersOffset {
		return false
	}
	thread, ok := c.arch.Thread(body[registersOffset:])
	if !ok {
		return false
	}
	thread.ID = int(int32(binary.LittleEndian.Uint32(body[idOffset:])))
	c.threads = append(c.threads, thread)
	return true
}

// readProcessNote takes the pid, and leaves the command line alone.
func (c *Core) readProcessNote(body []byte) bool {
	const pidOffset = 24
	if len(body) < pidOffset+4 {
		return false
	}
	c.PID = max(0, int(int32(binary.LittleEndian.Uint32(body[pidOffset:]))))
	return true
}

func (c *Core) readAuxvNote(body []byte) {
	const atEntry = 9
	for ; len(body) >= 16; body = body[16:] {
		if binary.LittleEndian.Uint64(body) == atEntry {
			c.entry = binary.LittleEndian.Uint64(body[8:])
		}
	}
}

// readFileNote reads a count and a page size, that many ranges, and their paths.
func (c *Core) readFileNote(body []byte) bool {
	const headerBytes, entryBytes = 16, 24
	if len(body) < headerBytes {
		return false
	}
	word := binary.LittleEndian.Uint64
	count, unit, entries := word(body), word(body[8:]), body[headerBytes:]
	if count > uint64(len(entries)/entryBytes) {
		return false
	}
	paths := entries[count*entryBytes:]
	for i := range count {
		path, rest, ok := bytes.Cut(paths, []byte{0})
		if !ok {
			return false
		}
		entry := entries[i*entryBytes:]
		c.files = append(c.files, coreFile{word(entry), word(entry[8:]), word(entry[16:]) * unit, strings.TrimSuffix(string(path), " (deleted)")})
		paths = rest
	}
	return true
}

func (c *Core) fileAt(addr uint64) (coreFile, bool) {
	i := sort.Search(len(c.files), func(i int) bool { return c.files[i].end > addr })
	if i == len(c.files) || c.files[i].start > addr {
		return coreFile{}, false
	}
	return c.files[i], true
}
