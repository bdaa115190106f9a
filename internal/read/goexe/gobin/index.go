package gobin

import (
	"context"

	"github.com/leakhunt/leakhunt/internal/base/parallel"
)

// Index makes the one pass over the code, the function names and the DWARF that
// later answers rest on. That is the heavy part of reading an executable, so it
// uses several cores. Later calls return the same at once.
func (b *Binary) Index(ctx context.Context) (*Debug, error) {
	if b.debug != nil {
		return b.debug, nil
	}
	debug := b.newDebug()
	var code *codeIndex
	var methods keyedOffsets
	parallel.Do( // the longest first
		func() { debug.loadInfo(ctx) },
		func() { code = b.indexCode(ctx) },
		func() { debug.loadLocations(ctx) },
		func() { methods = b.indexMethods(ctx) },
	)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	b.debug, b.code, b.methods = debug, code, methods
	return debug, nil
}

// PendingBytes returns how much more memory reading the executable may take: for
// Index, if that is still to come, and for the types and tables that a heap asks
// for. It errs high, and reads only headers. Call it after Load.
func (b *Binary) PendingBytes() int64 {
	// The shares are generous: for a program of 266 MB with DWARF they come to 170 MiB,
	// where Index took 57 and a whole first snapshot 140.
	pending := uint64(2*cachedPages*(pageBytes+WordSize)) + b.types.Size()/2
	if b.debug == nil {
		const buffersBytes, useBytes, referenceBytes = 2 << 20, 128, 7
		globalWords := (b.Data.Size() + b.BSS.Size()) / WordSize
		pending += buffersBytes + min(globalWords, b.text.Size()/referenceBytes)*useBytes + b.names.Size()/2
		pending += b.findSection("abbrev").size + b.findSection("addr").size
		info := b.findSection("info")
		pending += info.heldBytes() + info.size/2
		for _, name := range locationSections {
			pending += b.findSection(name).heldBytes()
		}
	}
	const collectorSlack = 2 // our own collector lets the heap double
	return int64(collectorSlack * pending)
}
