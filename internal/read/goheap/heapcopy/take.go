package heapcopy

import (
	"context"
	"fmt"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
)

// Copy copies the process. The caller must release the copy.
func (r *Process) Copy(ctx context.Context, options Limits) (_ *Copy, err error) {
	defer halt.Catch(&err)
	r.Memory.Forget()
	c, taken := &Copy{Process: r, ctx: ctx, options: options}, false
	defer func() {
		if !taken {
			c.Release()
		}
	}()
	if err := c.take(); err != nil {
		return nil, r.Memory.Explain(err)
	}
	taken = true
	return c, nil
}

// take makes the copy: all of it in the pause if that fits, and else only the roots.
func (c *Copy) take() error {
	if err := c.TakeSurvey(); err != nil {
		return err
	}
	if err := c.checkSize(); err != nil {
		return err
	}
	c.prepare()
	if err := c.ctx.Err(); err != nil {
		return err
	}
	var err error
	budget := c.options.MaxPause
	switch {
	case c.options.Frozen:
		err = c.copyStopped()
	case budget <= 0:
		c.Inexact = "the process was never stopped; allow a pause with --max-pause for an exact one"
		err = c.copyRunning()
	case c.predictPause() > budget:
		c.Inexact = fmt.Sprintf("a full copy would not fit into a pause of %s; raise --max-pause for an exact one",
			units.Duration(budget))
		err = c.copyRunning()
	default:
		err = c.copyStopped()
	}
	if err != nil {
		return err
	}
	c.readSpecials(maxSpecials)
	if len(c.unread) > 0 {
		return fmt.Errorf("%w: over %s have finalizers, cleanups or samples", ErrTooManyObjects, units.Count(maxSpecials))
	}
	c.Heap.Number()
	c.dropEmptyPages()
	if err := c.checkSize(); err != nil {
		return err
	}
	if len(c.Goroutines) == 0 {
		return errNoHeap
	}
	return c.Memory.Explain(c.ctx.Err())
}

func (c *Copy) checkSize() error {
	const maxSlots = 1 << 31 // ids have 32 bits, and variables need some too
	if objects := int64(c.Survey.Objects); objects > c.options.MaxObjects || max(c.Survey.Slots, c.Heap.Slots) > maxSlots {
		return fmt.Errorf("%w: %s, and the limit is %s; for a core file, raise it with --raise-limits", ErrTooManyObjects,
			units.Count(objects), units.Count(min(c.options.MaxObjects, maxSlots)))
	}
	// Spans that overlap could claim any amount of memory.
	var arenaBytes uint64
	for _, r := range c.Survey.Arenas {
		arenaBytes += r.Size()
	}
	if c.Survey.PointerBytes+c.Survey.StackBytes > 2*arenaBytes {
		return errNoHeap
	}
	return nil
}

// prepare does all that can be done before the pause.
func (c *Copy) prepare() {
	c.buffer.reserve(c.ctx, c.Survey.PointerBytes+c.Survey.PointerBytes/64, c.Sample.KeptBytes+c.Sample.KeptBytes/64)
	c.stacks.reserve(c.ctx, c.Survey.StackBytes, c.Survey.StackBytes/4) // stacks double when full, and most are nearly empty
	c.Heap.Cover(c.Survey.Arenas)
	c.chunks = touched[addrspace.Chunk](c.Survey.Goroutines * 9 / 8)
	c.Goroutines = touched[Stack](c.Survey.Goroutines * 9 / 8)
	c.Globals = [2]Section{newSection(c.Binary.Data, c.dataMask), newSection(c.Binary.BSS, c.bssMask)}
}

// touched returns an empty slice whose memory is already resident.
func touched[T any](capacity uint64) []T {
	s := make([]T, capacity)
	clear(s)
	return s[:0]
}

// predictPause times a part of the copy while the process runs.
func (c *Copy) predictPause() time.Duration {
	const (
		trials, trialBytes = 3, 4 << 20
		// A goroutine's stack is one more small read.
		goroutineTime = 3 * time.Microsecond / 2
		// The margin allows for stopping the threads and for a busier moment.
		margin = 1.25
		// Trimming the spans adds about a fifth to the time of reading them.
		trimming = 1.2
	)
	listed, surveyTime := c.spanReader.spans, c.spanReader.surveyTime
	room := c.buffer.free[:min(len(c.buffer.free), trials*trialBytes)]
	best := float64(time.Second) // for each byte; the best trial is the least disturbed
	for range trials {
		var chunks []addrspace.Chunk
		var size uint64
		for ; len(listed) > 0 && size < trialBytes; listed = listed[1:] {
			if n := min(listed[0].Bytes(), trialBytes, uint64(len(room))); listed[0].State == spans.InUse &&
				!listed[0].Noscan && n > 0 {
				chunks, room, size = image.AppendChunk(chunks, listed[0].Start, room[:n]), room[n:], size+n
			}
		}
		started := time.Now()
		if c.Memory.ReadAll(c.ctx, chunks); size > 0 {
			best = min(best, float64(time.Since(started))/float64(size))
		}
	}
	stacks := time.Duration(c.Survey.Goroutines) * goroutineTime
	return time.Duration(margin * (float64(surveyTime+stacks) + trimming*best*float64(c.Survey.PointerBytes)))
}

// copyStopped copies everything in one pause.
func (c *Copy) copyStopped() error {
	var err error
	whole := c.whileStopped(func() {
		var listed []spans.Span
		if listed, err = c.resurvey(); err != nil {
			return
		}
		c.Heap.Adopt(listed)
		c.spanReader.spans = nil
		c.copySpans()
		c.copyRoots(true)
		c.copyAllocBits()
		c.findSpecials()
		c.Count = c.CountNow()
		c.readSpecials(maxStoppedSpecials)
	})
	if err != nil || whole {
		return err
	}
	if c.Inexact == "" {
		c.Inexact = fmt.Sprintf("the copy took longer than the pause of %s; raise --max-pause for an exact one",
			units.Duration(c.options.MaxPause))
	}
	return c.catchUp()
}

// copyRunning copies the heap while the process runs. Memory that has leaked
// hardly changes, but stacks do, so those get the pause.
func (c *Copy) copyRunning() error {
	if _, err := c.copyChanges(); err != nil {
		return err
	}
	var err error
	copyRoots := func() {
		// Stacks, and the list of them, may lie in memory that was mapped during the copy.
		var mappings []addrspace.Mapping
		if mappings, err = c.image.Mappings(); err == nil {
			c.writable = image.WritableRanges(mappings)
			c.copyRoots(false)
		}
	}
	if c.options.MaxPause <= 0 {
		c.Time = time.Now()
		copyRoots()
	} else {
		c.whileStopped(copyRoots)
	}
	if err != nil {
		return err
	}
	return c.catchUp()
}

// whileStopped runs do in a pause, and reports whether the pause lasted. If the
// process cannot be stopped, do runs all the same: it may still be readable.
func (c *Copy) whileStopped(do func()) (whole bool) {
	pause, err := c.image.Freeze(c.options.MaxPause)
	c.Time = time.Now()
	if err != nil {
		c.Inexact = "the process could not be stopped: " + err.Error()
	} else {
		defer func() { c.Pause, whole = pause.Resume() }()
		c.threads = pause.Threads()
	}
	do()
	return whole
}

// catchUp copies what was allocated during the copy, because the copy may point
// at it. Each round is shorter than the last.
func (c *Copy) catchUp() error {
	const rounds = 3
	var changedBytes uint64
	for range rounds {
		var err error
		if changedBytes, err = c.copyChanges(); err != nil {
			return err
		}
	}
	c.lostBytes += changedBytes // about as much will have been missed
	c.Count = c.CountNow()
	c.Specials = nil
	c.findSpecials()
	return nil
}

func (c *Copy) copyChanges() (changedBytes uint64, err error) {
	listed, err := c.resurvey()
	if err != nil {
		return 0, err
	}
	changedBytes = c.Heap.Update(listed)
	c.copySpans()
	return changedBytes, nil
}

func (c *Copy) resurvey() ([]spans.Span, error) {
	listed, mappings, err := c.listSpans()
	if err != nil {
		return nil, err
	}
	c.writable = image.WritableRanges(mappings)
	c.Mapped = image.MappedRanges(mappings, func(addrspace.Mapping) bool { return true })
	c.Fileless = image.MappedRanges(mappings, func(m addrspace.Mapping) bool { return m.Anonymous && m.Writable })
	c.Heap.Cover(c.Survey.Arenas)
	return listed, c.checkSize()
}

// copyRoots copies globals and stacks. If the heap's copy is current, the
// goroutines' records are taken from it.
func (c *Copy) copyRoots(heapIsCurrent bool) {
	chunks := c.chunks[:0]
	for _, s := range c.Globals {
		chunks = image.AppendChunk(chunks, s.Start, s.Data)
	}
	c.readGoroutines(heapIsCurrent)
	for i := range c.Goroutines {
		g := &c.Goroutines[i]
		g.Data = c.stacks.take(g.Extent.End - g.Base)
		chunks = image.AppendChunk(chunks, g.Base, g.Data)
	}
	c.lostBytes += c.Memory.ReadAll(c.ctx, chunks)
}
