package snapfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"

	pprof "github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// An encoder builds a pprof file from a snapshot's own fields, so that nothing
// else that the target sent is ever saved.
type encoder struct {
	pprof.Profile
	locations map[snapshot.Frame]*pprof.Location
	functions map[snapshot.Frame]*pprof.Function
}

func newEncoder(s *snapshot.Snapshot, columns ...*pprof.ValueType) *encoder {
	e := &encoder{locations: map[snapshot.Frame]*pprof.Location{}, functions: map[snapshot.Frame]*pprof.Function{}}
	e.SampleType, e.PeriodType, e.Comments = columns, columns[len(columns)-1], []string{commentOwn}
	e.Mapping = []*pprof.Mapping{{
		ID: 1, File: s.Target.Program, BuildID: s.Target.BuildID,
		HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
	}}
	if !s.Time.IsZero() {
		e.TimeNanos = s.Time.UnixNano()
	}
	return e
}

func (e *encoder) add(stack snapshot.Stack, values ...int64) *pprof.Sample {
	sample := &pprof.Sample{Value: values, Location: make([]*pprof.Location, len(stack))}
	for i, frame := range stack {
		sample.Location[i] = e.location(*frame)
	}
	e.Sample = append(e.Sample, sample)
	return sample
}

func (e *encoder) location(f snapshot.Frame) *pprof.Location {
	if known := e.locations[f]; known != nil {
		return known
	}
	key := snapshot.Frame{Function: f.Function, File: f.File}
	function := e.functions[key]
	if function == nil {
		function = &pprof.Function{ID: uint64(len(e.Function) + 1), Name: f.Function, Filename: f.File}
		e.functions[key], e.Function = function, append(e.Function, function)
	}
	location := &pprof.Location{
		ID: uint64(len(e.Location) + 1), Mapping: e.Mapping[0],
		Line: []pprof.Line{{Function: function, Line: int64(f.Line)}},
	}
	e.locations[f], e.Location = location, append(e.Location, location)
	return location
}

// write compresses faster than pprof's own Write.
func (e *encoder) write(w io.Writer) error {
	compressed := gzip.NewWriter(w)
	return errors.Join(e.WriteUncompressed(compressed), compressed.Close())
}

func countColumn(name string) *pprof.ValueType { return &pprof.ValueType{Type: name, Unit: "count"} }
func bytesColumn(name string) *pprof.ValueType { return &pprof.ValueType{Type: name, Unit: "bytes"} }

// writeHeap uses Go's four columns, so that pprof can compare the file with
// one from the target.
func writeHeap(w io.Writer, s *snapshot.Snapshot) error {
	h := s.Heap
	e := newEncoder(s, countColumn("alloc_objects"), bytesColumn("alloc_space"), countColumn("inuse_objects"), bytesColumn("inuse_space"))
	e.PeriodType, e.Period, e.DurationNanos = bytesColumn("space"), h.PeriodBytes, h.Duration.Nanoseconds()
	e.DefaultSampleType = "inuse_space"
	if slices.ContainsFunc(h.Sites, func(site snapshot.Site) bool { return site.Samples != 0 }) {
		e.SampleType = append(e.SampleType, countColumn(columnSamples))
	}
	if h.Allocs {
		e.DefaultSampleType = "alloc_space"
	}
	if h.Delta {
		e.Comments = append(e.Comments, commentDelta)
	}
	if h.AfterGC {
		e.Comments = append(e.Comments, commentAfterGC)
	}
	for _, site := range h.Sites {
		values := []int64{0, site.AllocatedBytes, site.Objects, site.Bytes, site.Samples}
		e.add(site.Stack, values[:len(e.SampleType)]...)
	}
	return e.write(w)
}

func writeGoroutines(w io.Writer, s *snapshot.Snapshot, column string, groups []snapshot.GoroutineGroup) error {
	e := newEncoder(s, countColumn(column))
	e.Period = 1
	for _, g := range groups {
		e.add(g.Stack, g.Count).Label = map[string][]string{stateLabel: {cmp.Or(string(g.State), stateLabelNone)}}
	}
	return e.write(w)
}

// writeHolders writes the holder tree as stacks of steps, for pprof's flame graph.
func writeHolders(w io.Writer, s *snapshot.Snapshot) error {
	e := newEncoder(s, countColumn("held_objects"), bytesColumn("held_space"))
	var walk func(holders []*snapshot.Holder, path []*pprof.Location)
	walk = func(holders []*snapshot.Holder, path []*pprof.Location) {
		for _, h := range holders {
			stack := slices.Concat([]*pprof.Location{e.location(snapshot.Frame{Function: holderLabel(h)})}, path)
			own := h.Bytes
			for _, child := range h.Children {
				own -= child.Bytes
			}
			if own > 0 {
				e.Sample = append(e.Sample, &pprof.Sample{Location: stack, Value: []int64{h.Objects, own}})
			}
			walk(h.Children, stack)
		}
	}
	walk(s.Graph.Holders, nil)
	return e.write(w)
}

// holderLabel adds the type to steps that have no name of their own, which
// pprof would otherwise merge.
func holderLabel(h *snapshot.Holder) string {
	switch {
	case h.Kind == snapshot.StepGoroutine:
		return "goroutine " + h.String()
	case h.Name == "" && h.Type != "":
		return h.String() + " " + h.Type
	default:
		return cmp.Or(h.String(), string(h.Kind))
	}
}

// writeGraph encodes the long lists one entry at a time. An encoder builds a whole value in memory,
// which for a large server would be leakhunt's peak.
func writeGraph(w io.Writer, g *snapshot.Graph) error {
	short := *g
	short.Histogram = nil
	rest, err := json.Marshal(struct {
		*snapshot.Graph
		Holders []*snapshot.Holder `json:"holders,omitempty"` // hides the graph's
	}{Graph: &short})
	if err != nil {
		return err
	}
	compressed := gzip.NewWriter(w) // it remembers an error until Close
	_, _ = compressed.Write(bytes.TrimSuffix(rest, []byte("}")))
	if len(g.Histogram) > 0 {
		err = writeList(compressed, "histogram", g.Histogram)
	}
	err = cmp.Or(err, writeList(compressed, "holders", g.Holders))
	_, _ = io.WriteString(compressed, "}\n")
	return cmp.Or(err, compressed.Close())
}

// writeList adds a member to a JSON object.
func writeList[T any](w *gzip.Writer, name string, list []T) error {
	_, _ = io.WriteString(w, `,"`+name+`":[`)
	encoder := json.NewEncoder(w)
	for i := range list {
		if i > 0 {
			_, _ = io.WriteString(w, ",")
		}
		if err := encoder.Encode(&list[i]); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, "]")
	return err
}
