package hprof

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// The tags of the records that matter.
const (
	tagString      = 0x01
	tagLoadClass   = 0x02
	tagFrame       = 0x04
	tagTrace       = 0x05
	tagHeap        = 0x0c
	tagHeapSegment = 0x1c
	tagHeapEnd     = 0x2c
)

const (
	maxNameBytes = 512
	maxFrames    = 1024 // the JVM's own limit for an exception's stack
	// maxMemoryBytes keeps objects and edges countable in 32 bits.
	maxMemoryBytes = math.MaxUint32 * edgeCost
)

// A dump is a file's records, with every reference still an address.
type dump struct {
	time    time.Time
	idBytes int
	budget  budget

	strings    map[id]string
	classNames map[id]id     // by class address
	serials    map[uint32]id // the names of classes, as frames know them
	frames     map[id]frame
	traces     map[uint32]trace
	threads    []*javaThread
	roots      []root
	// unlistedThreads counts, by function, the virtual threads that are not among threads.
	unlistedThreads map[string]int64

	classes []*class
	classAt map[id]classID
	// Each object has an address, a class and a position: in bodies for an
	// instance, and in elements for an array of objects. In its place a primitive
	// array has its length, and a class object its classID.
	addresses paged[id]
	classOf   paged[classID]
	positions paged[uint64]
	bodies    bodies
	// elements has for each array its length, its number of non-null elements, and those.
	elements  paged[id]
	hasArrays [len(primitives)]bool
	// arrays is filled only if keepsValues is set.
	arrays      paged[keptArray]
	keepsValues bool
	// narrowRefs and narrowHeaders are set once objects lie too close for wide ones.
	narrowRefs, narrowHeaders bool
	// compactHeaders is set when a header is one word.
	compactHeaders bool
	// padsClasses is set when each class's fields start at a multiple of a reference.
	padsClasses bool

	// counters are the program's own counts of uncommitted bytes, by field.
	counters map[string]float64

	cut, moreHeaps     bool
	readBytes          int64
	resolved, dangling int64
}

type frame struct {
	method, file id
	class        uint32
	line         int32
}

type parser struct {
	scanner
	*dump
	inHeap, heapDone bool
	recent           [256]*class // in front of classAt
	// The last array, with where it would end if references or headers were wide.
	array, wideRefsEnd, wideHeaderEnd id
}

func parse(ctx context.Context, r io.Reader, memoryBytes int64, keepsValues bool) (*dump, error) {
	p := &parser{scanner: scanner{ctx: ctx, r: r, buf: make([]byte, maxRecordBytes)}, dump: &dump{
		budget:  budget(min(memoryBytes, maxMemoryBytes)),
		strings: map[id]string{}, classNames: map[id]id{}, serials: map[uint32]id{}, frames: map[id]frame{},
		traces: map[uint32]trace{}, classes: builtinClasses(), classAt: map[id]classID{}, keepsValues: keepsValues,
	}}
	p.header()
	for p.err == nil && p.has(1) {
		p.record()
	}
	if p.err != nil && !errors.Is(p.err, errCut) {
		return nil, p.err
	}
	p.cut, p.readBytes = !p.heapDone, p.base+int64(p.end)
	switch {
	case p.addresses.n > 0:
		return p.dump, nil
	case p.err != nil || p.inHeap && p.cut:
		return nil, errors.New("the heap dump is cut short before its first object; check that the disk did not fill, then copy or take it again")
	default:
		return nil, errors.New("the HPROF file holds no heap; take a dump with: jcmd PID GC.heap_dump FILE")
	}
}

func (p *parser) header() {
	version, ok := strings.CutPrefix(string(p.take(len(Magic)+2)), Magic)
	switch {
	case p.err != nil:
		return
	case !ok:
		p.fail(fmt.Errorf("%w and no heap dump; take one with: jcmd PID GC.heap_dump FILE", snapfile.ErrNotProfile))
	case version == "3\x00":
		p.fail(errors.New("an Android heap dump; convert it with hprof-conv"))
	case version != "1\x00" && version != "2\x00":
		p.fail(errors.New("an HPROF version other than 1.0.1 and 1.0.2; take a dump with: jcmd PID GC.heap_dump FILE"))
	}
	width := p.u4()
	if width != 4 && width != 8 {
		p.damaged("identifiers of %d bytes", width)
	}
	p.scanner.idBytes, p.dump.idBytes = int(width), int(width)
	const year10000 = 253402300800000 // JSON cannot hold a later time
	if millis := uint64(p.u4())<<32 | uint64(p.u4()); millis > 0 && millis < year10000 {
		p.time = time.UnixMilli(int64(millis)).UTC()
	}
}

func (p *parser) spend(bytes int) { p.fail(p.budget.spend(bytes)) }

func (p *parser) record() {
	tag := p.u1()
	p.skip(4)
	length := int64(p.u4())
	end := p.offset() + length
	if p.err != nil {
		return
	}
	switch tag {
	case tagString:
		name := p.id()
		text := p.take(int(max(0, min(end-p.offset(), maxNameBytes))))
		p.strings[name] = printable(text)
		p.spend(stringCost + len(text))
	case tagLoadClass:
		serial, address, _, name := p.u4(), p.id(), p.u4(), p.id()
		p.classNames[address], p.serials[serial] = name, name
		p.spend(recordCost)
	case tagFrame:
		name, method, _, file := p.id(), p.id(), p.id(), p.id()
		p.frames[name] = frame{method: method, file: file, class: p.u4(), line: int32(p.u4())}
		p.spend(recordCost)
	case tagTrace:
		p.trace()
	case tagHeap, tagHeapSegment:
		p.heap(tag, end)
	case tagHeapEnd:
		p.heapDone = p.inHeap
	case 0x03, 0x06, 0x07, 0x0a, 0x0b, 0x0d, 0x0e: // unloading, thread events and the old profiler's tables
	default:
		// A file that was given its size in advance is zeros from where writing stopped.
		if tag == 0 && length == 0 {
			p.fail(errCut)
		}
		p.damaged("unknown record 0x%02x", tag)
	}
	if p.offset() > end {
		p.damaged("record 0x%02x overruns its length", tag)
		return
	}
	p.skip(end - p.offset())
}

func (p *parser) trace() {
	serial, _, count := p.u4(), p.u4(), int64(p.u4())
	// Drop the innermost frames of a deep stack: the outermost is needed to name
	// the thread.
	kept := min(count, maxFrames)
	p.skip((count - kept) * int64(p.dump.idBytes))
	frames := make([]id, kept)
	for i := range frames {
		frames[i] = p.id()
	}
	p.traces[serial] = trace{frames, count - kept}
	p.spend(recordCost + stringCost*len(frames))
}

func (p *parser) heap(tag uint8, end int64) {
	if p.heapDone {
		p.moreHeaps = true
		return
	}
	p.inHeap = true
	// Older JVMs fill in the length afterwards, unless they die first.
	if end == p.offset() && p.has(1) && p.buf[p.pos] != tagHeapSegment && p.buf[p.pos] != tagHeapEnd {
		end = math.MaxInt64
	}
	for p.err == nil && p.offset() < end {
		p.heapRecord()
	}
	p.heapDone = tag == tagHeap && p.err == nil
}

// printable keeps a name from driving the terminal.
func printable(text []byte) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, string(text))
}
