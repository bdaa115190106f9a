package trace

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/trace/perf"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Each watched word has 1 MiB of buffers, unless there are very many threads. A full
// credit of ordinary stacks takes about 50 KiB.
const wordBufferBytes, minWordBufferBytes, maxWordBufferBytes = 1 << 20, 4 << 10, 64 << 10

// A watch traces the collections of one focus.
type watch struct {
	target
	hits allowance

	focus     snapshot.Focus
	instances int64
	// lengths has the collections' lengths in the latest snapshot, by their words.
	lengths map[uint64]int64
	words   []word

	session session
	// The words' starting values were read between readAt and the first value of
	// since. After that, since is the time up to which hits have been counted.
	readAt, since perf.Time
	restUntil     perf.Time

	trace          snapshot.Trace
	added, removed tally
}

func newWatch(t target, rank int) watch {
	share := 1.0
	if rank > 0 {
		share = 0.25
	}
	return watch{target: t, hits: newAllowance(share*burstHits, share*hitsPerSecond), added: tally{}, removed: tally{}}
}

// follow turns to a focus, and returns how many of the debug registers it takes.
func (w *watch) follow(found locate.Found, registers int) int {
	if !slices.Equal(w.focus.Path, found.Focus.Path) {
		w.forget()
		w.collect() // what a tick has added since belongs to the old focus
	}
	words := pickWords(found.Instances, w.lengths, registers)
	if !slices.EqualFunc(words, w.words, isSameWord) {
		w.session.end()
		w.words = words
	}
	// Only a few of a field's collections are watched. One of the others may show that something removes.
	hasShrunk := func(in locate.Instance) bool { return in.LengthAddress != 0 && in.Length < w.lengths[in.LengthAddress] }
	if slices.ContainsFunc(found.Instances, hasShrunk) {
		w.trace.Undecided++
	}
	w.focus, w.instances, w.lengths = found.Focus, found.Count, map[uint64]int64{}
	if found.IsOneStructure {
		w.instances = 1
	}
	for _, in := range found.Instances {
		w.lengths[in.LengthAddress] = in.Length
	}
	return len(words)
}

// forget stops watching. What was seen can still be collected.
func (w *watch) forget() {
	w.session.end()
	w.words = nil
}

func (w *watch) step(now perf.Time, tids []int) error {
	if w.session.isOpen() {
		w.advance(now, tids)
	}
	if w.session.isOpen() || len(w.words) == 0 {
		return nil
	}
	if !w.isAllInPlace() {
		w.trace.Undecided++
		w.forget() // the next snapshot will find it again
		return nil
	}
	if w.poll(); now < w.restUntil || !w.hits.isLeft(now) {
		return nil
	}
	return w.begin(tids)
}

// poll reads the lengths between sessions, which costs the process nothing. A fall shows
// that something removes, though not who, and keeps the trace from saying that nothing does.
func (w *watch) poll() {
	for i := range w.words {
		one := &w.words[i]
		before := one.length
		if one.length = w.readLength(*one); !one.isPointer && before.known && one.value < before.value {
			w.trace.Undecided++
		}
	}
}

func (w *watch) isAllInPlace() bool {
	return !slices.ContainsFunc(w.words, func(one word) bool { return !w.isInPlace(one) })
}

func (w *watch) begin(tids []int) (err error) {
	var specs []perf.Spec
	for _, one := range w.words {
		specs = append(specs, perf.Spec{
			Event: perf.Write, Address: one.addr, Bytes: one.bytes, StackBytes: wordBytes, Credit: creditFor(len(tids)),
			BufferBytes: bufferFor(len(tids), wordBufferBytes, minWordBufferBytes, maxWordBufferBytes),
		})
	}
	if err = w.session.begin(tids, specs...); err != nil {
		w.forget()
		return err
	}
	w.readAt = perf.Now()
	for i := range w.words {
		w.words[i].length = w.readLength(w.words[i])
	}
	w.since = perf.Now()
	return nil
}

// advance counts the hits up to now, or ends the session if they cannot be trusted.
func (w *watch) advance(now perf.Time, tids []int) {
	b := w.session.fetch(now)
	w.hits.spend(b.cost)
	switch {
	case !w.isAllInPlace() || slices.ContainsFunc(b.hits, w.isReuse):
		w.countReplacement(append(b.hits, w.session.early...))
		w.forget()
		return
	case !w.session.covers(tids):
		// A write by the new thread would make the next known one look like its opposite.
		w.session.end()
		return
	}
	for i := range b.hits {
		w.count(&b.hits[i])
	}
	w.cover(b.until)
	if b.cutOff || !w.hits.isLeft(now) {
		w.trace.CutOff, w.restUntil = true, now+rest
		w.session.end()
	} else {
		w.session.renew()
	}
}

func (w *watch) cover(until perf.Time) {
	cover(&w.trace, w.since, until)
	w.since = max(w.since, until)
	watched := int64(0)
	for _, one := range w.words {
		if !one.isPointer {
			watched++
		}
	}
	w.trace.Watched, w.trace.Instances = max(w.trace.Watched, watched), w.instances
}

// stackOf returns a hit's frames in the runtime and in the program. It has none
// outside Go.
func (w *watch) stackOf(h *hit) (runtime, program snapshot.Stack) {
	if len(h.Calls) == 0 || !w.code.has(h.Calls[0]-1) {
		return nil, nil
	}
	return splitRuntime(w.code.stackOf(&h.Sample, h.Calls[0]-1))
}

// isReuse reports whether a hit shows that its word now belongs to something else.
func (w *watch) isReuse(h hit) bool {
	runtime, program := w.stackOf(&h)
	return len(program) == 0 || isAllocating(runtime)
}

func (w *watch) count(h *hit) {
	one := &w.words[h.probe]
	if one.isPointer || h.Time < w.readAt {
		return // a pointer that is still in place was given the value that it had
	}
	write := w.code.storeBefore(h.Calls[0]).effect(&h.Sample, one.addr, one.bytes)
	if h.Time <= w.since { // the value that was read may or may not show it
		one.length = length{write.amount, write.kind == assigned}
		return
	}
	_, stack := w.stackOf(h)
	switch change, ok := one.apply(write); {
	case !ok:
		w.trace.Undecided++
	case change > 0:
		w.added.add(stack, 1, 0)
	case change < 0:
		w.removed.add(stack, 1, 0)
	}
}

// countReplacement records that a collection has left its place. Unless the write
// that replaced it was seen, it may have been dropped or only moved.
func (w *watch) countReplacement(hits []hit) {
	i := slices.IndexFunc(hits, func(h hit) bool { return w.words[h.probe].isPointer && !w.isReuse(h) })
	if i < 0 {
		w.trace.Undecided++
		return
	}
	_, stack := w.stackOf(&hits[i])
	w.removed.add(stack, 1, 0)
}

// collect returns what was seen since it was last called, if there is anything to say.
func (w *watch) collect() (snapshot.Trace, bool) {
	trace, focus := w.trace, w.focus
	trace.Focus, trace.Added, trace.Removed = &focus, w.added.largest(), w.removed.largest()
	w.trace, w.added, w.removed = snapshot.Trace{}, tally{}, tally{}
	return trace, trace.Duration > 0 || trace.Undecided > 0 || len(trace.Removed) > 0
}
