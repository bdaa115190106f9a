package analyze

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/graph/fields"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

const mib, defaultPeriodBytes, leastStackBytes = 1 << 20, 512 << 10, 2 << 10

var epoch = time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)

// snapshots builds n snapshots, a second apart. fill gets the step, from 1.
func snapshots(n int, fill func(s *snapshot.Snapshot, step int64)) []*snapshot.Snapshot {
	var all []*snapshot.Snapshot
	for i := range n {
		s := &snapshot.Snapshot{Time: epoch.Add(time.Duration(i) * time.Second)}
		fill(s, int64(i+1))
		if s.Graph != nil {
			fields.Tabulate(s.Graph, s.Target)
		}
		all = append(all, s)
	}
	return all
}

// stack takes function names, leaf first.
func stack(functions string) snapshot.Stack {
	var s snapshot.Stack
	for f := range strings.FieldsSeq(functions) {
		s = append(s, &snapshot.Frame{Function: f, File: "/src/app.go", Line: len(f)})
	}
	return s
}

// site is a stack with objects of 1 KiB, none of which was ever freed.
func site(functions string, bytes int64) snapshot.Site {
	return snapshot.Site{Stack: stack(functions), Bytes: bytes, Objects: bytes >> 10, AllocatedBytes: bytes}
}

// churning is a site whose objects are all replaced, and so sampled anew,
// between snapshots.
func churning(r *rand.Rand, functions string, bytes, step int64) snapshot.Site {
	samples := 0
	for left := float64(bytes) / defaultPeriodBytes; ; samples++ {
		if left -= -math.Log(1 - r.Float64()); left < 0 {
			break
		}
	}
	s := site(functions, int64(samples)*defaultPeriodBytes)
	s.AllocatedBytes = step * 100 * bytes
	return s
}

func heapOf(sites ...snapshot.Site) *snapshot.Heap {
	return &snapshot.Heap{PeriodBytes: defaultPeriodBytes, AfterGC: true, Sites: sites}
}

// holder builds a node from its step: "g:main.x" a global, "go:main.f" a
// goroutine, "[]" an element, "main.T.f" a field.
func holder(step string, refs, shallowBytes int64, children ...*snapshot.Holder) *snapshot.Holder {
	h := &snapshot.Holder{Refs: refs, Objects: refs, ShallowBytes: shallowBytes, Bytes: shallowBytes, Children: children}
	if name, ok := strings.CutPrefix(step, "g:"); ok {
		h.Step = snapshot.Step{Kind: snapshot.StepGlobal, Name: name}
	} else if name, ok := strings.CutPrefix(step, "go:"); ok {
		h.Step = snapshot.Step{Kind: snapshot.StepGoroutine, Name: name}
	} else if step == "[]" {
		h.Kind = snapshot.StepElement
	} else {
		dot := strings.LastIndexByte(step, '.')
		h.Step = snapshot.Step{Kind: snapshot.StepField, Owner: step[:dot], Name: step[dot+1:]}
	}
	for _, c := range children {
		h.Bytes += c.Bytes
		h.NativeBytes += c.NativeBytes
	}
	h.RetainedBytes = h.Bytes
	return h
}

// container is a field with n members of 10 KiB each.
func container(field string, kind snapshot.ShapeKind, element string, n int64) *snapshot.Holder {
	members := holder("[]", n, 240*n, holder("main.member.payload", n, 10000*n))
	members.Type = element
	h := holder(field, 1, 8*n, members)
	h.Shape = &snapshot.Shape{Kind: kind, Element: element, Count: 1, Length: n}
	return h
}

var testTypes = map[string]snapshot.Type{
	"func()":           {Role: snapshot.RoleFunc},
	"chan int":         {Role: snapshot.RoleChannel},
	"main.ear":         {Role: snapshot.RoleInterface, Methods: []string{"Hear"}},
	"main.valued":      {Role: snapshot.RoleInterface, Methods: []string{"Key", "String"}},
	"main.seat":        {Fields: []snapshot.Field{{Name: "id", Type: "int"}, {Name: "c", Type: "chan int"}}},
	"main.ledger":      {Package: "main", Methods: []string{"Add", "Commit"}},
	"main.store":       {Package: "main", Methods: []string{"Flush", "Get"}},
	"main.chute":       {Package: "main", Fields: []snapshot.Field{{Name: "more", Type: "sync.Cond"}}},
	"main.gadget":      {Role: snapshot.RoleInterface, Methods: []string{"Describe", "Write"}},
	"main.labelled":    {Fields: []snapshot.Field{{Name: "labels", Type: "[]string"}, {Name: "g", Type: "main.gadget"}}},
	"<-chan main.item": {Role: snapshot.RoleChannel},
	"chan<- main.item": {Role: snapshot.RoleChannel},
	"main.pump":        {Package: "main", Fields: []snapshot.Field{{Name: "a", Type: "chan<- main.item"}, {Name: "b", Type: "<-chan main.item"}}},
	"main.indexer":     {Package: "main", Methods: []string{"Flush"}, Fields: []snapshot.Field{{Name: "out", Type: "main.store"}}},
	"java.Class":       {Role: snapshot.RoleMetadata},
	"lib.ArrayList":    {Package: "example.com/lib"},
}

func graphOf(roots ...*snapshot.Holder) *snapshot.Graph {
	g := &snapshot.Graph{Holders: roots, Types: testTypes, Coverage: 1}
	for _, h := range roots {
		g.ReachableBytes += h.Bytes
	}
	return g
}

// app is a graph with the fields under one global.
func app(fields ...*snapshot.Holder) *snapshot.Graph {
	return graphOf(holder("g:main.app", 1, 64, fields...))
}

// accused lists the suspects that make the verdict, as "kind name".
func accused(r *Result) string {
	var names []string
	for _, s := range r.Suspects {
		if !s.accused() {
			continue
		}
		name := s.Holder
		if name == "" && len(s.Sites) > 0 {
			name = s.Sites[0].Stack[0].Function
		}
		names = append(names, strings.TrimSpace(string(s.Kind)+" "+name))
	}
	return strings.Join(names, "; ")
}

// slowly spreads the snapshots over a hundred times as long. In a few seconds the floor is too high to
// clear anything.
func slowly(all []*snapshot.Snapshot) []*snapshot.Snapshot {
	spread := make([]*snapshot.Snapshot, len(all))
	for i, s := range all {
		if spread[i] = new(*s); !s.Time.IsZero() {
			spread[i].Time = epoch.Add(100 * s.Time.Sub(epoch))
		}
	}
	return spread
}

// expect checks the accused. Nobody accused must mean no-leak, given the time.
func expect(t *testing.T, all []*snapshot.Snapshot, want string) *Result {
	t.Helper()
	r := Analyze(all, Options{})
	if want == "" && plumbing.Of(r).FloorTakes > 0 {
		r = Analyze(slowly(all), Options{})
	}
	if got := accused(r); got != want || want == "" && r.Verdict != NoLeak || want != "" && r.Verdict != Leak {
		t.Fatalf("verdict %s, accused %q, want %q; suspects: %+v", r.Verdict, got, want, r.Suspects)
	}
	return r
}

func hasNote(r *Result, code string) bool {
	for _, n := range r.Notes {
		if n.Code == code {
			return true
		}
	}
	return false
}
