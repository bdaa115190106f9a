package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

const (
	periodBytes = 512 << 10 // the runtime's default
	objectBytes = 256
	interval    = 10 * time.Second
)

var epoch = time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)

// A service makes the successive heap profiles of an imagined program. A tenth
// of its stacks wander from one profile to the next, and the first few leak.
type service struct {
	heap *pprof.Profile
	rand *rand.Rand
	// leaking is how many do.
	leaking int
}

func newService(stacks int) *service {
	s := &service{leaking: 1, rand: rand.New(rand.NewPCG(1, 2)), heap: &pprof.Profile{
		SampleType: []*pprof.ValueType{
			{Type: "alloc_objects", Unit: "count"}, {Type: "alloc_space", Unit: "bytes"},
			{Type: "inuse_objects", Unit: "count"}, {Type: "inuse_space", Unit: "bytes"},
		},
		PeriodType: &pprof.ValueType{Type: "space", Unit: "bytes"},
		Period:     periodBytes,
		TimeNanos:  epoch.UnixNano(),
		Mapping:    []*pprof.Mapping{{ID: 1, Start: 0x400000, Limit: 0x4000000, File: "service", HasFunctions: true}},
	}}
	s.addFunctions(500 + stacks/10)
	seen := map[string]bool{}
	for len(s.heap.Sample) < stacks {
		stack := s.newStack()
		if key := fmt.Sprint(stack[0].ID, stack[1].ID, stack[2].ID); !seen[key] {
			seen[key] = true
			sample := &pprof.Sample{Location: stack, Value: make([]int64, 4), NumLabel: map[string][]int64{"bytes": {objectBytes}}}
			allocate(sample, 1+s.rand.Int64N(4))
			s.heap.Sample = append(s.heap.Sample, sample)
		}
	}
	return s
}

// addFunctions gives each function three call sites.
func (s *service) addFunctions(count int) {
	h := s.heap
	for i := range count {
		name := fmt.Sprintf("example.com/service/pkg%d.(*Type%d).Method%d", i/100, i/10, i)
		function := &pprof.Function{ID: uint64(i + 1), Name: name, SystemName: name, Filename: fmt.Sprintf("pkg%d/file%d.go", i/100, i/10)}
		h.Function = append(h.Function, function)
		for range 3 {
			id := uint64(len(h.Location) + 1)
			h.Location = append(h.Location, &pprof.Location{
				ID: id, Mapping: h.Mapping[0], Address: h.Mapping[0].Start + 64*id,
				Line: []pprof.Line{{Function: function, Line: 1 + s.rand.Int64N(900)}},
			})
		}
	}
}

// newStack puts a few new calls on top of an earlier stack's callers, so that
// the stacks form a call tree, 8 to 32 frames deep.
func (s *service) newStack() []*pprof.Location {
	var callers []*pprof.Location
	if earlier := s.heap.Sample; len(earlier) > 0 {
		callers = earlier[s.rand.IntN(len(earlier))].Location
		callers = callers[max(1+s.rand.IntN(4), len(callers)-27):]
	}
	stack := make([]*pprof.Location, max(3+s.rand.IntN(3), 8-len(callers)))
	for i := range stack {
		stack[i] = s.heap.Location[s.rand.IntN(len(s.heap.Location))]
	}
	return append(stack, callers...)
}

// allocate adds sampled objects to a stack, or frees them if samples is negative.
func allocate(sample *pprof.Sample, samples int64) {
	v := sample.Value
	v[1] += max(0, samples) * periodBytes
	v[3] = max(0, v[3]+samples*periodBytes)
	v[0], v[2] = v[1]/objectBytes, v[3]/objectBytes
}

// next moves on by one interval and returns the profile's file.
func (s *service) next() ([]byte, error) {
	s.heap.TimeNanos += int64(interval)
	for _, sample := range s.heap.Sample[s.leaking:] {
		if s.rand.IntN(10) == 0 {
			allocate(sample, 1+s.rand.Int64N(4)-sample.Value[3]/periodBytes)
		}
	}
	for _, sample := range s.heap.Sample[:s.leaking] {
		allocate(sample, 200)
	}
	var file bytes.Buffer
	err := s.heap.Write(&file)
	return file.Bytes(), err
}

// writePair writes two successive profiles and returns the size of the second.
func writePair(names [2]string, stacks, leaking int) (sizeBytes int64, err error) {
	s := newService(stacks)
	s.leaking = leaking
	for _, name := range names {
		file, err := s.next()
		if err != nil {
			return 0, err
		}
		if err := os.WriteFile(name, file, 0o600); err != nil {
			return 0, err
		}
		sizeBytes = int64(len(file))
	}
	return sizeBytes, nil
}

// writeSeries writes a capture folder whose snapshots have a heap profile and a graph.
func writeSeries(folder string, count int) (err error) {
	w, err := snapfile.Create(folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	s := newService(500)
	for range count {
		file, err := s.next()
		if err != nil {
			return err
		}
		snapshot, err := snapfile.Read(bytes.NewReader(file), "generated profile", snapfile.Limits{})
		if err != nil {
			return err
		}
		snapshot.Graph = graphOf(snapshot.Heap)
		if err := w.Add(snapshot); err != nil {
			return err
		}
	}
	return nil
}

// graphOf gives each allocation stack a field of its own, ten to a global.
func graphOf(heap *snapshot.Heap) *snapshot.Graph {
	const fieldsPerGlobal = 10
	total := heap.InUseBytes()
	g := &snapshot.Graph{AllocatedBytes: total, ReachableBytes: total, TypedBytes: total, Objects: total / objectBytes, Coverage: 1}
	for i, site := range heap.Sites {
		owner := fmt.Sprint("main.Part", i/fieldsPerGlobal)
		if i%fieldsPerGlobal == 0 {
			g.Holders = append(g.Holders, &snapshot.Holder{
				Step: snapshot.Step{Kind: snapshot.StepGlobal, Name: fmt.Sprint("main.part", i/fieldsPerGlobal)}, Type: owner, Refs: 1,
			})
		}
		global := g.Holders[len(g.Holders)-1]
		global.Bytes += site.Bytes
		global.RetainedBytes += site.Bytes
		global.Children = append(global.Children, &snapshot.Holder{
			Step: snapshot.Step{Kind: snapshot.StepField, Owner: owner, Name: fmt.Sprint("field", i)}, Type: "[]*main.Record", Refs: 1,
			Objects: site.Objects, ShallowBytes: site.Bytes, Bytes: site.Bytes, RetainedBytes: site.Bytes,
		})
	}
	return g
}
