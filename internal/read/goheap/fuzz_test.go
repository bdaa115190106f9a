//go:build linux && (amd64 || arm64)

package goheap_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
)

const recordedPageBytes = 4096

// A recording is the pages of a process that one snapshot has read.
type recording struct {
	exe      []byte
	mappings []addrspace.Mapping
	// source fills in new pages while it is set.
	source goheap.Image
	mu     sync.Mutex
	pages  map[uint64][]byte
}

func (r *recording) Executable() io.ReaderAt                   { return bytes.NewReader(r.exe) }
func (r *recording) Mappings() ([]addrspace.Mapping, error)    { return r.mappings, nil }
func (r *recording) Freeze(time.Duration) (image.Pause, error) { return still{}, nil }

type still struct{ lapsed }

func (still) Resume() (time.Duration, bool) { return 0, true }

func (r *recording) Read(chunks []addrspace.Chunk) (missing int64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, chunk := range chunks {
		for addr, data := chunk.Addr, chunk.Data; len(data) > 0; {
			start := addr &^ (recordedPageBytes - 1)
			if r.pages[start] == nil && r.source != nil {
				r.pages[start] = make([]byte, recordedPageBytes)
				if _, err := r.source.Read([]addrspace.Chunk{{Addr: start, Data: r.pages[start]}}); err != nil {
					return 0, err
				}
			}
			n := min(len(data), int(start+recordedPageBytes-addr))
			if page := r.pages[start]; page != nil {
				copy(data, page[addr-start:])
			} else {
				clear(data[:n])
				missing += int64(n)
			}
			addr, data = addr+uint64(n), data[n:]
		}
	}
	return missing, nil
}

func record(t testing.TB, b build) *recording {
	zoo := b.start(t)
	defer zoo.stop()
	r := &recording{source: zoo.image, pages: map[uint64][]byte{}}
	var err error
	r.exe, err = os.ReadFile(b.compile(t))
	must(t, err)
	r.mappings, err = zoo.image.Mappings()
	must(t, err)
	snapshotOf(t, r, exact)
	r.source = nil
	return r
}

// damaged returns a copy in which some words of memory and of the executable
// are changed, mostly in ways that still look like data.
func (r *recording) damaged(seed uint64, memoryWords, exeWords int) *recording {
	random := rand.New(rand.NewPCG(seed, 0))
	d := &recording{exe: slices.Clone(r.exe), mappings: r.mappings, pages: maps.Clone(r.pages)}
	starts := slices.Sorted(maps.Keys(r.pages))
	pick := func(data []byte) []byte {
		word := data[random.IntN(len(data)/8)*8:]
		for try := 0; try < 16 && binary.LittleEndian.Uint64(word) == 0; try++ {
			word = data[random.IntN(len(data)/8)*8:]
		}
		return word
	}
	spoil := func(data []byte) {
		word, other := pick(data), binary.LittleEndian.Uint64(pick(data))
		old := binary.LittleEndian.Uint64(word)
		choices := []uint64{0, other, other, old ^ 1<<random.IntN(64), old + 8, old - 8, random.Uint64(), 1<<64 - 1, random.Uint64N(1 << 12)}
		binary.LittleEndian.PutUint64(word, choices[random.IntN(len(choices))])
	}
	for range memoryWords {
		start := starts[random.IntN(len(starts))]
		d.pages[start] = slices.Clone(d.pages[start])
		spoil(d.pages[start])
	}
	for range exeWords {
		start := random.IntN(len(d.exe)/recordedPageBytes) * recordedPageBytes
		spoil(d.exe[start:][:recordedPageBytes])
	}
	return d
}

func FuzzDamagedImagesNeverPanic(f *testing.F) {
	recordings := map[bool]*recording{false: record(f, build{}), true: record(f, stripped)}
	for seed := range uint64(16) {
		f.Add(seed, uint16(4<<(seed%12)), uint16(seed%3*300), seed%4 != 0)
	}
	f.Fuzz(func(t *testing.T, seed uint64, memoryWords, exeWords uint16, isStripped bool) {
		reader, err := goheap.NewReader(recordings[isStripped].damaged(seed, int(memoryWords), int(exeWords)))
		if err == nil {
			if bytes := reader.Estimate(); bytes > 1<<30 {
				t.Errorf("an image of a few megabytes needs %d bytes", bytes)
			}
			_, err = reader.Snapshot(t.Context(), exact)
		}
		if errors.Is(err, goheap.ErrInternal) {
			t.Fatal(err)
		}
	})
}

func TestMemoryThatCannotBeReadLowersCoverage(t *testing.T) {
	r := record(t, stripped)
	reader, err := goheap.NewReader(r)
	must(t, err)
	// Nearly empty pages can go without taking the runtime's own records along.
	lost := 0
	for start := range r.pages {
		if slices.ContainsFunc(reader.HeapRanges(), func(a addrspace.Range) bool { return a.Contains(start) }) && bytes.Count(r.pages[start], []byte{0}) > recordedPageBytes*99/100 {
			delete(r.pages, start)
			lost++
		}
	}
	s, err := reader.Snapshot(t.Context(), exact)
	must(t, err)
	if s.Graph.Coverage > 0.99 || !hasNote(s, "coverage") {
		t.Errorf("without %d pages: coverage %v, notes %v", lost, s.Graph.Coverage, s.Notes)
	}
}
