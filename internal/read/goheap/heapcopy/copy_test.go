//go:build linux && (amd64 || arm64)

package heapcopy_test

import (
	"encoding/binary"
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/steptest"
)

type record struct {
	next *record
	tail [39]uint64
}

var records *record

func TestWordsAreLoadedWhetherTheCopyKeptThemOrNot(t *testing.T) {
	for i := range uint64(1000) {
		records = &record{next: records, tail: [39]uint64{0: i, 38: i}}
	}
	copied, trimmed := steptest.Copy(t), 0
	for r := records; r != nil; r = r.next {
		for _, word := range []*uint64{&r.tail[0], &r.tail[38]} {
			if got := copied.Load(steptest.Addr(word)); got != *word {
				t.Fatalf("loaded %d, want %d", got, *word)
			}
		}
		if copied.Heap.Bytes(steptest.Addr(&r.tail[38]), mem.WordSize) == nil {
			trimmed++
		}
	}
	if trimmed < 800 || copied.Count.MarkedBytes < 1000*320 {
		t.Errorf("%d records were trimmed, and the collector's count is %+v", trimmed, copied.Count)
	}
}

func TestOneObjectMayHaveAnyNumberOfCleanups(t *testing.T) {
	const count = 20_000
	records = &record{next: records}
	for i := range count {
		runtime.AddCleanup(records, func(int) {}, i)
	}
	copied, found := steptest.Copy(t), 0
	for _, s := range copied.Specials {
		if s.Object == steptest.Addr(records) && s.Kind == copied.Binary.Cleanup {
			found++
		}
	}
	if found != count {
		t.Errorf("found %d cleanups, want %d", found, count)
	}
}

// A lagging image lists only the program's own mappings for a while, as if the
// runtime's list of spans had just moved to a new one.
type lagging struct {
	image.Image
	staleAnswers int
}

func (l *lagging) Mappings() ([]addrspace.Mapping, error) {
	mappings, err := l.Image.Mappings()
	if l.staleAnswers--; l.staleAnswers >= 0 {
		mappings = slices.DeleteFunc(mappings, func(m addrspace.Mapping) bool { return !m.Program })
	}
	return mappings, err
}

func TestASurveyOutlastsAListOfSpansThatMoves(t *testing.T) {
	source := &lagging{Image: steptest.Image(t)}
	process := steptest.Find(t, source)
	for stale, wantHeap := range map[int]bool{2: true, 100: false} {
		source.staleAnswers = stale
		copied, err := process.Copy(t.Context(), heapcopy.Limits{MaxObjects: 1 << 30})
		if err == nil {
			copied.Release()
		}
		if (err == nil) != wantHeap {
			t.Errorf("after %d stale lists of mappings: %v", stale, err)
		}
	}
}

var large []byte

func TestArenasThatHoldOnlyFreePagesAreListed(t *testing.T) {
	large = make([]byte, 4*spans.ArenaBytes) // never touched, so it takes no memory
	middle := steptest.Addr(&large[len(large)/2])
	large = nil
	process := steptest.Find(t, steptest.Image(t))
	if process.Survey.Arenas.Find(middle) >= 0 || process.Arenas.Find(middle) < 0 {
		t.Errorf("%#x should be in %x, but not in those in use, %x", middle, process.Arenas, process.Survey.Arenas)
	}
}

var pointers []*record

func TestTheSampleCountsThePointersOfADenseHeap(t *testing.T) {
	const count = 4 << 20
	pointers = slices.Repeat([]*record{{}}, count)
	defer func() { pointers = nil }()
	if got := steptest.Find(t, steptest.Image(t)).Sample.Pointers; got < count*95/100 || got > count*110/100 {
		t.Errorf("the sample says %d pointers, want about %d", got, count)
	}
}

func TestTheRuntimesCountOfSpansIsNotSwollenByFinalizers(t *testing.T) {
	kept := make([]*record, 20_000)
	for i := range kept {
		kept[i] = &record{}
		runtime.SetFinalizer(kept[i], func(*record) {})
	}
	copied := steptest.Copy(t)
	// The test's own heap moves a little while it is read.
	if counted, found := copied.Count.SpanBytes, copied.Survey.SpanBytes; 10*counted < 9*found || 10*counted > 11*found {
		t.Errorf("the runtime counts %d bytes of spans, and %d were found", counted, found)
	}
	runtime.KeepAlive(kept)
}

func TestTheStackAddressesOfGoroutinesAreNoMissingPointerBits(t *testing.T) {
	done := make(chan bool)
	defer close(done)
	for range 10_000 {
		go func() { <-done }()
	}
	if sample := steptest.Copy(t).Sample; sample.Unflagged > sample.Flagged/2 || sample.AgreeingPages == 0 {
		t.Errorf("sample = %+v", sample)
	}
}

// decoy lies before the runtime's list of spans, as the scavenger's counters do. Those now and
// then read as a slice whose first word leads to a span.
var decoy []*[512]byte

func TestAListThatOnlyStartsWithASpanIsNotTheHeap(t *testing.T) {
	source := steptest.Image(t)
	l, forged := steptest.Find(t, source).Layout.Span, new([512]byte)
	forged[l.State.Offset], forged[l.Pages.Offset], forged[l.Slots.Offset], forged[l.Allocated.Offset] = byte(spans.InUse), 1, 1, 1
	binary.LittleEndian.PutUint64(forged[l.Start.Offset:], steptest.Addr(forged)&^(spans.PageBytes-1))
	binary.LittleEndian.PutUint64(forged[l.SlotBytes.Offset:], spans.PageBytes)
	decoy = slices.Repeat([]*[512]byte{forged}, 8192)[:100]
	defer func() { decoy = nil }()

	if found := steptest.Find(t, source).Survey.Objects; found < 1000 {
		t.Errorf("the heap has %d objects", found)
	}
}

// A growing image lacks one page until it is asked to pause, as if that were mapped during the copy.
type growing struct {
	image.Image
	page uint64
}

func (g *growing) Mappings() ([]addrspace.Mapping, error) {
	mappings, err := g.Image.Mappings()
	if i := slices.IndexFunc(mappings, func(m addrspace.Mapping) bool { return m.Range().Contains(g.page) }); i >= 0 {
		mappings = slices.Insert(mappings, i, mappings[i])
		mappings[i].End, mappings[i+1].Start = g.page, g.page+spans.PageBytes
	}
	return mappings, err
}

func (g *growing) Freeze(time.Duration) (image.Pause, error) {
	g.page = 0
	return nil, errors.ErrUnsupported
}

func parkWithAStackOfItsOwn(local chan<- uint64, done <-chan struct{}) {
	var frame [64 << 10]byte
	local <- steptest.Addr(&frame)
	<-done
}

func TestAStackThatIsMappedWhileTheHeapIsCopiedIsRead(t *testing.T) {
	source := &growing{Image: steptest.Image(t)}
	parked, done := make(chan uint64), make(chan struct{})
	defer close(done)
	go parkWithAStackOfItsOwn(parked, done)
	local := <-parked
	source.page = local &^ (spans.PageBytes - 1)

	copied, err := steptest.Find(t, source).Copy(t.Context(), heapcopy.Limits{MaxPause: time.Nanosecond, MaxObjects: 1 << 30})
	steptest.Must(t, err)
	defer copied.Release()
	if !slices.ContainsFunc(copied.Goroutines, func(g heapcopy.Stack) bool { return g.Extent.Contains(local) }) {
		t.Errorf("none of the %d goroutines has the new stack", len(copied.Goroutines))
	}
}
