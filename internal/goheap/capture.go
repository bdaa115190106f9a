package goheap

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/internal/units"
)

// A capture is the copy of all that may hold pointers.
type capture struct {
	*Reader
	options Options

	time       time.Time
	heap       heap
	globals    [2]segment
	goroutines []goroutine
	threads    []Thread
	specials   []special
	// allocBits holds pages by address.
	allocBits map[uint64][]byte
	// mapped is all of the address space, and the others are parts of it.
	mapped, writable, fileless rangeSet

	pause time.Duration
	// inexact says why the copy is not of one moment, if it is not.
	inexact string
	// lostBytes could not be read, or changed too late to be.
	lostBytes uint64

	buffer buffer
	stacks buffer
	chunks []Chunk
	// unread are the lists of specials that are still to be followed.
	unread []specialLink
}

func (c *capture) release() {
	for i := range c.heap.spans {
		c.heap.spans[i].data = nil
	}
	c.buffer.release()
	c.stacks.release()
	c.goroutines, c.globals, c.spanReader, c.chunks, c.allocBits = nil, [2]segment{}, spanReader{}, nil, nil
}

func (c *capture) coverage() float64 {
	total := float64(c.survey.allocatedBytes + c.survey.stackBytes)
	damaged := float64(c.survey.damagedSpans) / float64(c.survey.damagedSpans+c.survey.spans)
	return max(0, 1-float64(c.lostBytes)/total-damaged)
}

// take makes the copy: all of it in the pause if that fits, and else only the roots.
func (c *capture) take(ctx context.Context) error {
	if err := c.takeSurvey(); err != nil {
		return err
	}
	if err := c.checkSize(); err != nil {
		return err
	}
	if c.debug == nil {
		parallel(func() { c.debug = c.binary.LoadDebug() }, func() { c.binary.Uses(); c.prepare() })
	} else {
		c.prepare()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var err error
	budget := c.options.MaxPause
	switch _, frozen := c.image.(*CoreImage); {
	case frozen:
		err = c.copyStopped()
	case budget <= 0:
		c.inexact = "the process was never stopped; allow a pause with --max-pause for an exact one"
		err = c.copyRunning()
	case c.predictPause() > budget:
		c.inexact = fmt.Sprintf("a full copy would not fit into a pause of %s; raise --max-pause for an exact one", units.Duration(budget))
		err = c.copyRunning()
	default:
		err = c.copyStopped()
	}
	if err != nil {
		return err
	}
	c.readSpecials(maxSpecials)
	c.heap.number()
	if err := c.checkSize(); err != nil {
		return err
	}
	if len(c.goroutines) == 0 {
		return errNoHeap
	}
	return c.memory.explain(ctx.Err())
}

func (c *capture) checkSize() error {
	const maxSlots = 1 << 31 // ids have 32 bits, and variables need some too
	if objects := int64(c.survey.objects); objects > c.options.MaxObjects || max(c.survey.slots, c.heap.slots) > maxSlots {
		return fmt.Errorf("%w: %s, and the limit is %s; for a core file, raise it with --raise-limits", ErrTooManyObjects, units.Count(objects), units.Count(min(c.options.MaxObjects, maxSlots)))
	}
	// Spans that overlap could claim any amount of memory.
	var arenaBytes uint64
	for _, r := range c.survey.arenas {
		arenaBytes += r.Size()
	}
	if c.survey.pointerBytes+c.survey.stackBytes > 2*arenaBytes {
		return errNoHeap
	}
	return nil
}

// prepare does all that can be done before the pause.
func (c *capture) prepare() {
	c.buffer.reserve(c.survey.pointerBytes + c.survey.pointerBytes/64)
	c.stacks.reserve(c.survey.stackBytes / 4) // stacks double when full, and most are nearly empty
	c.heap.cover(c.survey.arenas)
	c.chunks = touched[Chunk](max(c.survey.spans/2, c.survey.goroutines*9/8))
	c.goroutines = touched[goroutine](c.survey.goroutines * 9 / 8)
	c.globals = [2]segment{newSegment(c.binary.Data, c.dataMask), newSegment(c.binary.BSS, c.bssMask)}
}

// touched returns an empty slice whose memory is already resident.
func touched[T any](capacity uint64) []T {
	s := make([]T, capacity)
	clear(s)
	return s[:0]
}

// predictPause times a part of the copy while the process runs.
func (c *capture) predictPause() time.Duration {
	const (
		trials, trialBytes = 3, 4 << 20
		// A goroutine's stack is one more small read.
		goroutineTime = 3 * time.Microsecond / 2
		// The margin allows for stopping the threads and for a busier moment.
		margin = 1.25
	)
	spans, surveyTime := c.spanReader.spans, c.spanReader.surveyTime
	room := c.buffer.free[:min(len(c.buffer.free), trials*trialBytes)]
	best := float64(time.Second) // for each byte; the best trial is the least disturbed
	for range trials {
		var chunks []Chunk
		var size uint64
		for ; len(spans) > 0 && size < trialBytes; spans = spans[1:] {
			if n := min(spans[0].bytes(), trialBytes, uint64(len(room))); spans[0].state == spanInUse && !spans[0].noscan && n > 0 {
				chunks, room, size = appendChunk(chunks, spans[0].start, room[:n]), room[n:], size+n
			}
		}
		started := time.Now()
		if c.memory.readAll(chunks); size > 0 {
			best = min(best, float64(time.Since(started))/float64(size))
		}
	}
	stacks := time.Duration(c.survey.goroutines) * goroutineTime
	return time.Duration(margin * (float64(surveyTime+stacks) + best*float64(c.survey.pointerBytes)))
}

// copyStopped copies everything in one pause.
func (c *capture) copyStopped() error {
	var err error
	whole := c.whileStopped(func() {
		var spans []span
		if spans, err = c.resurvey(); err != nil {
			return
		}
		c.heap.adopt(spans)
		c.spanReader.spans = nil
		c.copySpans()
		c.copyRoots(true)
		c.copyAllocBits()
		c.findSpecials()
		c.readSpecials(maxStoppedSpecials)
	})
	if err != nil || whole {
		return err
	}
	if c.inexact == "" {
		c.inexact = fmt.Sprintf("the copy took longer than the pause of %s; raise --max-pause for an exact one", units.Duration(c.options.MaxPause))
	}
	return c.catchUp()
}

// copyRunning copies the heap while the process runs. Memory that has leaked
// hardly changes, but stacks do, so those get the pause.
func (c *capture) copyRunning() error {
	if _, err := c.copyChanges(); err != nil {
		return err
	}
	if c.options.MaxPause <= 0 {
		c.time = time.Now()
		c.copyRoots(false)
	} else {
		c.whileStopped(func() { c.copyRoots(false) })
	}
	return c.catchUp()
}

// whileStopped runs do in a pause, and reports whether the pause lasted. If the
// process cannot be stopped, do runs all the same: it may still be readable.
func (c *capture) whileStopped(do func()) (whole bool) {
	pause, err := c.image.Freeze(c.options.MaxPause)
	c.time = time.Now()
	if err != nil {
		c.inexact = "the process could not be stopped: " + err.Error()
	} else {
		defer func() { c.pause, whole = pause.Resume() }()
		c.threads = pause.Threads()
	}
	do()
	return whole
}

// catchUp copies what was allocated during the copy, because the copy may point
// at it. Each round is shorter than the last.
func (c *capture) catchUp() error {
	const rounds = 3
	var changedBytes uint64
	for range rounds {
		var err error
		if changedBytes, err = c.copyChanges(); err != nil {
			return err
		}
	}
	c.lostBytes += changedBytes // about as much will have been missed
	c.specials = nil
	c.findSpecials()
	return nil
}

func (c *capture) copyChanges() (changedBytes uint64, err error) {
	spans, err := c.resurvey()
	if err != nil {
		return 0, err
	}
	changedBytes = c.heap.update(spans)
	c.copySpans()
	return changedBytes, nil
}

func (c *capture) resurvey() ([]span, error) {
	mappings, err := c.image.Mappings()
	if err != nil {
		return nil, err
	}
	c.writable = writableRanges(mappings)
	c.mapped = mappedRanges(mappings, func(Mapping) bool { return true })
	c.fileless = mappedRanges(mappings, func(m Mapping) bool { return m.Anonymous })
	spans := c.readSpans(c.writable)
	if !slices.ContainsFunc(spans, func(s span) bool { return s.allocated > 0 && s.state == spanInUse }) {
		return nil, errNoHeap
	}
	c.survey = surveySpans(spans)
	c.heap.cover(c.survey.arenas)
	return spans, c.checkSize()
}

// copySpans copies the spans with pointers that have no copy yet.
func (c *capture) copySpans() {
	chunks := c.chunks[:0]
	for s := range c.heap.all() {
		if !s.noscan && s.data == nil {
			s.data = c.buffer.take(s.bytes())
			chunks = appendChunk(chunks, s.start, s.data)
		}
	}
	c.lostBytes += c.memory.readAll(chunks)
}

// copyRoots copies globals and stacks. If the heap's copy is current, the
// goroutines' records are taken from it.
func (c *capture) copyRoots(heapIsCurrent bool) {
	chunks := c.chunks[:0]
	for _, s := range c.globals {
		chunks = appendChunk(chunks, s.Start, s.data)
	}
	c.readGoroutines(heapIsCurrent)
	for i := range c.goroutines {
		g := &c.goroutines[i]
		g.data = c.stacks.take(g.stack.End - g.base)
		chunks = appendChunk(chunks, g.base, g.data)
	}
	c.lostBytes += c.memory.readAll(chunks)
}
