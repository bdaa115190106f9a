package snapfile

import (
	"cmp"
	"path"
	"regexp/syntax"
	"slices"
	"strings"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/waitstate"
)

// What a pprof file has no field for, leakhunt's own files say in comments and
// in one label.
const (
	commentOwn     = "written by leakhunt"
	commentDelta   = "leakhunt: in-use values are a difference"
	commentAfterGC = "leakhunt: taken after a collection"
	stateLabel     = "leakhunt.state"
	stateLabelNone = "other"
)

// fromPprof makes a snapshot of what google/pprof has parsed.
func (d *Decoder) fromPprof(p *pprof.Profile) (*snapshot.Snapshot, error) {
	c, err := columnsOf(p.SampleType)
	if err != nil {
		return nil, err
	}
	for _, f := range p.Function {
		if err := d.limits.Name(cmp.Or(f.Name, f.SystemName), f.Filename); err != nil {
			return nil, err
		}
	}
	notes := dropFrames(p)
	b := d.newBuilder(len(p.Sample))
	if err := b.addSamples(p, c); err != nil {
		return nil, err
	}
	var s *snapshot.Snapshot
	if c.goroutines >= 0 {
		s = b.goroutineSnapshot(c.leaked)
	} else {
		s = b.heapSnapshot(p.Period)
		describeHeap(s.Heap, p, c)
	}
	if s.Notes = notes; p.TimeNanos > 0 {
		s.Time = time.Unix(0, p.TimeNanos).UTC()
	}
	if len(p.Mapping) > 0 && programName(p.Mapping[0].File) != "" {
		s.Target = snapshot.Target{Program: programName(p.Mapping[0].File), BuildID: p.Mapping[0].BuildID}
	}
	return s, nil
}

// dropFrames obeys drop_frames and keep_frames, with which a profiler names its
// allocator's own calls, or says why it does not.
func dropFrames(p *pprof.Profile) []snapshot.Note {
	if isModest(p.DropFrames) && isModest(p.KeepFrames) && p.RemoveUninteresting() == nil {
		return nil
	}
	return []snapshot.Note{{Code: "drop-frames", Message: "The profile's drop_frames pattern is invalid or too large, so its stacks keep the allocator's frames."}}
}

// isModest reports whether a pattern is cheap enough to try on every name. pprof's own, for all the
// allocators that it knows, compiles to about a tenth of the instructions allowed here.
func isModest(pattern string) bool {
	const mostSteps = 10_000
	if len(pattern) > mostSteps {
		return false
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return false
	}
	program, err := syntax.Compile(parsed.Simplify())
	return err == nil && len(program.Inst) <= mostSteps
}

// programName returns the base name of a mapping, if it can be an executable.
func programName(file string) string {
	name := path.Base(strings.ReplaceAll(strings.TrimSuffix(file, " (deleted)"), `\`, "/"))
	if file == "" || name[0] == '[' || strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.") {
		return ""
	}
	return name
}

// A locationTable gives each location's frames, inlined calls first.
type locationTable struct {
	frames []hashedFrame
	// spans is scratch space.
	spans []uint64
}

// newLocationTable replaces each location's id with where its frames start and
// end, which saves a large profile millions of look-ups.
func (d *Decoder) newLocationTable(locations []*pprof.Location) *locationTable {
	t := &locationTable{frames: make([]hashedFrame, 0, 2*len(locations))}
	for _, location := range locations {
		start := len(t.frames)
		for _, line := range location.Line {
			frame := snapshot.Frame{Line: int(line.Line)}
			if f := line.Function; f != nil {
				frame.Function, frame.File = cmp.Or(f.Name, f.SystemName), f.Filename
			}
			if frame.Function == "" {
				frame.Function = addressName(location.Address)
			}
			t.frames = append(t.frames, d.table.frame(frame))
		}
		if len(location.Line) == 0 {
			t.frames = append(t.frames, d.table.frame(snapshot.Frame{Function: addressName(location.Address)}))
		}
		location.ID = uint64(start)<<32 | uint64(len(t.frames))
	}
	return t
}

// appendStack stops once the stack is deeper than limit, for the caller to refuse.
func (t *locationTable) appendStack(stack []hashedFrame, locations []*pprof.Location, limit int) []hashedFrame {
	// In a loop of their own, the locations' cache misses overlap.
	t.spans = t.spans[:0]
	for _, location := range locations {
		t.spans = append(t.spans, location.ID)
	}
	for _, span := range t.spans {
		for i := uint32(span >> 32); i < uint32(span) && len(stack) <= limit; i++ {
			stack = append(stack, t.frames[i])
		}
	}
	return stack
}

func (b *builder) addSamples(p *pprof.Profile, c columns) (err error) {
	if c.bytes >= 0 {
		b.sites = make([]snapshot.Site, 0, len(p.Sample))
	}
	locations := b.newLocationTable(p.Location)
	var stack []hashedFrame
	for _, sample := range p.Sample {
		stack = locations.appendStack(stack[:0], sample.Location, b.limits.StackDepth)
		value := func(column int) int64 {
			if column < 0 {
				return 0
			}
			return sample.Value[column]
		}
		if c.goroutines >= 0 {
			err = b.addGoroutines(stack, value(c.goroutines), stateOf(sample, stack))
		} else {
			err = b.addSite(stack, snapshot.Site{
				Bytes: c.inBytes(value(c.bytes)), AllocatedBytes: c.inBytes(value(c.allocatedBytes)),
				Objects: value(c.objects), Samples: value(c.samples),
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var states = []snapshot.State{
	snapshot.StateOther, snapshot.StateSend, snapshot.StateReceive, snapshot.StateSelect,
	snapshot.StateLock, snapshot.StateWait, snapshot.StateSleep, snapshot.StateIO,
}

func stateOf(sample *pprof.Sample, stack []hashedFrame) snapshot.State {
	if saved := sample.Label[stateLabel]; len(saved) > 0 {
		return states[max(slices.Index(states, snapshot.State(saved[0])), 0)]
	}
	return stateOfStack(stack)
}

func stateOfStack(stack []hashedFrame) snapshot.State {
	return waitstate.OfStack(stack, func(f hashedFrame) string { return f.frame.Function })
}

func describeHeap(h *snapshot.Heap, p *pprof.Profile, c columns) {
	if p.PeriodType != nil && unitBytes[strings.ToLower(p.PeriodType.Unit)] != 1 {
		h.PeriodBytes = 0
	}
	h.Allocs = p.DefaultSampleType == "alloc_space"
	if !slices.Contains(p.Comments, commentOwn) {
		detectDelta(h, time.Duration(p.DurationNanos), c.allocatedBytes >= 0)
		return
	}
	h.Delta, h.AfterGC = slices.Contains(p.Comments, commentDelta), slices.Contains(p.Comments, commentAfterGC)
	h.Duration = time.Duration(p.DurationNanos)
}

// detectDelta tells three kinds of profile apart. Go's ?seconds= subtracts
// every column, so no site gains more than it allocated. Continuous profilers
// subtract the allocation columns alone, so old memory exceeds them. A duration
// alone shows neither.
func detectDelta(h *snapshot.Heap, duration time.Duration, hasAllocated bool) {
	var negative, exceeds bool
	for i := range h.Sites {
		site := &h.Sites[i]
		negative = negative || site.Bytes < 0
		// The slack is for rounding, as each column is scaled by itself.
		exceeds = exceeds || site.Bytes > site.AllocatedBytes+site.AllocatedBytes/100
	}
	if h.Delta = negative || duration > 0 && hasAllocated && !exceeds; h.Delta {
		h.Duration = max(duration, 0)
	}
	if h.Delta || exceeds {
		forgetAllocated(h)
	}
}

// forgetAllocated is for totals that are not all since the process's start, and would look like a restart.
func forgetAllocated(h *snapshot.Heap) {
	for i := range h.Sites {
		h.Sites[i].AllocatedBytes = 0
	}
}
