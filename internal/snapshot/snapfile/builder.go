package snapfile

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

// A builder sums the samples of one profile by stack, within the limits.
type builder struct {
	*Decoder
	sites  []snapshot.Site
	groups []snapshot.GoroutineGroup
	index  map[sampleKey]int32

	samples, frames int
	magnitude       float64
}

type sampleKey struct {
	stack stackID
	state uint8
}

func (d *Decoder) newBuilder(samples int) *builder {
	return &builder{Decoder: d, index: make(map[sampleKey]int32, samples)}
}

// admit checks one more sample against the limits.
func (b *builder) admit(depth int, values ...int64) error {
	b.samples++
	b.frames += depth
	for _, v := range values {
		b.magnitude += math.Abs(float64(v))
	}
	if b.magnitude > bounds.MaxTotal {
		return bounds.ErrAbsurd
	}
	if err := b.limits.Depth(depth); err != nil {
		return err
	}
	if err := b.limits.TotalFrames(b.frames); err != nil {
		return err
	}
	return b.limits.Records(b.samples)
}

func (b *builder) addSite(frames []hashedFrame, s snapshot.Site) error {
	if err := b.admit(len(frames), s.Bytes, s.Objects, s.AllocatedBytes, s.Samples); err != nil {
		return err
	}
	var key sampleKey
	s.Stack, key.stack = b.table.stack(frames)
	i, ok := b.index[key]
	if !ok {
		b.index[key] = int32(len(b.sites))
		b.sites = append(b.sites, s)
		return nil
	}
	sum := &b.sites[i]
	sum.Bytes += s.Bytes
	sum.Objects += s.Objects
	sum.AllocatedBytes += s.AllocatedBytes
	sum.Samples += s.Samples
	return nil
}

func (b *builder) addGoroutines(frames []hashedFrame, count int64, state snapshot.State) error {
	if err := b.admit(len(frames), count); err != nil {
		return err
	}
	if count < 0 {
		return errors.New("this goroutine profile is a difference; take it without ?seconds=")
	}
	stack, id := b.table.stack(frames)
	key := sampleKey{id, uint8(slices.Index(states, state))}
	if i, ok := b.index[key]; ok {
		b.groups[i].Count += count
		return nil
	}
	b.index[key] = int32(len(b.groups))
	b.groups = append(b.groups, snapshot.GoroutineGroup{Stack: stack, Count: count, State: state})
	return nil
}

func (b *builder) goroutineSnapshot(leaked bool) *snapshot.Snapshot {
	groups := append([]snapshot.GoroutineGroup{}, b.groups...)
	if leaked {
		return &snapshot.Snapshot{LeakedGoroutines: groups}
	}
	return &snapshot.Snapshot{Goroutines: groups}
}

func (b *builder) heapSnapshot(periodBytes int64) *snapshot.Snapshot {
	sites := b.sites
	if cap(sites) > len(sites)+len(sites)/8 {
		sites = slices.Clone(sites)
	}
	if len(sites) == 0 {
		sites = nil
	}
	return &snapshot.Snapshot{Heap: &snapshot.Heap{PeriodBytes: max(periodBytes, 0), Sites: sites}}
}

func addressName(address uint64) string {
	return "0x" + strconv.FormatUint(address, 16)
}

// hasSymbols reports whether any frame has a name, or none needs one.
func hasSymbols(sites []snapshot.Site) bool {
	frames := 0
	for _, site := range sites {
		for _, f := range site.Stack {
			if frames++; !strings.HasPrefix(f.Function, "0x") {
				return true
			}
		}
	}
	return frames == 0
}
