package profile

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"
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

// readProto reads an uncompressed profile.proto. It does without google/pprof's
// parser, which allocates for every sample and refuses functions without ids.
func (d *Decoder) readProto(data []byte) (*Snapshot, error) {
	f, err := scanProto(data, d.limits)
	if err != nil {
		return nil, err
	}
	cols, err := f.columns()
	if err != nil {
		return nil, err
	}
	locations, err := d.resolveLocations(f)
	if err != nil {
		return nil, err
	}
	r := &sampleReader{builder: d.newBuilder(f.samples), file: f, columns: cols, locations: locations}
	if err := r.readAll(); err != nil {
		return nil, err
	}
	s := r.snapshot()
	if f.timeNanos > 0 {
		s.Time = time.Unix(0, f.timeNanos).UTC()
	}
	mapping := f.scalars(f.firstMapping)
	if program := programName(f.text(mapping[mappingFile])); program != "" {
		s.Target = Target{Program: program, BuildID: f.text(mapping[mappingBuildID])}
	}
	if f.bad {
		return nil, errMalformed
	}
	return s, nil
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
	dense  [][]hashedFrame // by id, since most writers count from 1
	sparse map[uint64][]hashedFrame
}

func (t *locationTable) frames(id uint64) []hashedFrame {
	if id < uint64(len(t.dense)) {
		return t.dense[id]
	}
	return t.sparse[id]
}

func (d *Decoder) resolveFunctions(f *protoFile) (map[uint64]Frame, error) {
	functions := make(map[uint64]Frame, len(f.functions))
	for i, data := range f.functions {
		s := f.scalars(data)
		frame := Frame{Function: cmp.Or(f.text(s[functionName]), f.text(s[functionSystemName])), File: f.text(s[functionFile])}
		if err := d.limits.checkName(frame.Function, frame.File); err != nil {
			return nil, err
		}
		id := s[functionID]
		if _, taken := functions[uint64(i+1)]; id == 0 && !taken {
			// .NET's profiler writes no ids, and refers to functions by position.
			functions[uint64(i+1)] = frame
		}
		if id != 0 || i == 0 {
			functions[id] = frame
		}
	}
	return functions, nil
}

func (d *Decoder) resolveLocations(f *protoFile) (*locationTable, error) {
	if err := d.limits.checkDistinctFrames(max(len(f.locations), len(f.functions))); err != nil {
		return nil, err
	}
	functions, err := d.resolveFunctions(f)
	if err != nil {
		return nil, err
	}
	t := &locationTable{make([][]hashedFrame, len(f.locations)+1), map[uint64][]hashedFrame{}}
	records := 0
	// Every sample looks up its locations, so their frames lie together.
	room := make([]hashedFrame, 0, 2*len(f.locations))
	for _, data := range f.locations {
		s := f.scalars(data)
		frames := room[len(room):]
		for m := (message{rest: data}); m.next(); {
			if m.number != locationLine {
				continue
			}
			if err := d.limits.checkDistinctFrames(records + len(frames)); err != nil {
				return nil, err
			}
			line := f.scalars(m.data)
			frame, ok := functions[line[lineFunction]]
			f.bad = f.bad || !ok && line[lineFunction] != 0
			if frame.Line = int(line[lineNumber]); frame.Function == "" {
				frame.Function = addressName(s[locationAddress])
			}
			frames = append(frames, d.table.frame(frame))
		}
		if len(frames) == 0 {
			frames = append(frames, d.table.frame(Frame{Function: addressName(s[locationAddress])}))
		}
		records, room = records+len(frames), frames
		if id := s[locationID]; id < uint64(len(t.dense)) {
			t.dense[id] = frames
		} else {
			t.sparse[id] = frames
		}
	}
	return t, nil
}

// A sampleReader feeds a file's samples to a builder, reusing its buffers.
type sampleReader struct {
	*builder
	file      *protoFile
	columns   columns
	locations *locationTable

	ids, values []uint64
	stack       []hashedFrame
}

func (r *sampleReader) readAll() error {
	if r.columns.bytes >= 0 {
		r.sites = make([]Site, 0, r.file.samples)
	}
	for m := (message{rest: r.file.data}); m.next(); {
		if m.number != profileSample {
			continue
		}
		if err := r.readSample(m.data); err != nil {
			return err
		}
	}
	return nil
}

func (r *sampleReader) readSample(data []byte) error {
	r.ids, r.values, r.stack = r.ids[:0], r.values[:0], r.stack[:0]
	savedState := ""
	m := message{rest: data}
	for m.next() {
		switch {
		case m.number == sampleLocations:
			r.ids = m.appendNumbers(r.ids, r.limits.StackDepth)
		case m.number == sampleValues:
			r.values = m.appendNumbers(r.values, len(r.file.sampleTypes))
		case m.number == sampleLabel && r.columns.goroutines >= 0:
			if label := r.file.scalars(m.data); r.file.text(label[labelKey]) == stateLabel {
				savedState = r.file.text(label[labelText])
			}
		}
	}
	if m.bad || len(r.values) != len(r.file.sampleTypes) {
		return errMalformed
	}
	for _, id := range r.ids {
		frames := r.locations.frames(id)
		if frames == nil {
			return errMalformed
		}
		if r.stack = append(r.stack, frames...); len(r.stack) > r.limits.StackDepth {
			break
		}
	}
	c := &r.columns
	if c.goroutines >= 0 {
		return r.addGoroutines(r.stack, r.value(c.goroutines), r.state(savedState))
	}
	return r.addSite(r.stack, Site{
		Bytes: c.inBytes(r.value(c.bytes)), AllocatedBytes: c.inBytes(r.value(c.allocatedBytes)),
		Objects: r.value(c.objects), Samples: r.value(c.samples),
	})
}

func (r *sampleReader) value(column int) int64 {
	if column < 0 {
		return 0
	}
	return int64(r.values[column])
}

func (r *sampleReader) state(saved string) State {
	if saved == "" {
		return stateOfFrames(r.stack)
	}
	return states[max(slices.Index(states, State(saved)), 0)]
}

func (r *sampleReader) snapshot() *Snapshot {
	if r.columns.goroutines >= 0 {
		return r.goroutineSnapshot(r.columns.leaked)
	}
	f := r.file
	s := r.heapSnapshot(f.period)
	if unit := f.text(f.scalars(f.periodType)[valueTypeUnit]); unit != "" && unitBytes[strings.ToLower(unit)] != 1 {
		s.Heap.PeriodBytes = 0
	}
	if f.hasComment(commentOwn) {
		s.Heap.Delta, s.Heap.AfterGC = f.hasComment(commentDelta), f.hasComment(commentAfterGC)
		s.Heap.Duration = time.Duration(f.durationNanos)
	} else {
		detectDelta(s.Heap, time.Duration(f.durationNanos), r.columns.allocatedBytes >= 0)
	}
	return s
}

func (f *protoFile) hasComment(comment string) bool {
	return slices.ContainsFunc(f.comments, func(i uint64) bool { return f.text(i) == comment })
}

// detectDelta tells three kinds of profile apart. Go's ?seconds= subtracts
// every column, so no site gains more than it allocated. Continuous profilers
// subtract the allocation columns alone, so old memory exceeds them. A duration
// alone shows neither.
func detectDelta(h *Heap, duration time.Duration, hasAllocated bool) {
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
		// These do not count from the process's start, and would look like a restart.
		for i := range h.Sites {
			h.Sites[i].AllocatedBytes = 0
		}
	}
}
