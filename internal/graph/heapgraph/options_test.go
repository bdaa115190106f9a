package heapgraph

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"
)

// scatteredGraph is large enough for pooled arrays and a sorted queue: an index
// holds its records in no order, and each shares its body with another.
func scatteredGraph() *Graph {
	const records = 70_000
	b := newBuilder()
	index := b.root("$index", 0, b.object("array", 8*records))
	for range records / 2 {
		body := b.object("bytes", 100)
		b.edge(b.object("Record", 16), "Record.body", body)
		b.edge(b.object("Record", 16), "Record.body", body)
	}
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(records) {
		b.edge(index, "[]", ObjectID(2+i/2*3+i%2))
	}
	return b.graph()
}

func TestOptionsChangeOnlyWhatTheyLeaveOut(t *testing.T) {
	want := Summarize(scatteredGraph())
	h := holderAt(t, want, "$index [] Record.body")
	expect(t, "bodies", "70000 35000 3500000", h.Refs, h.Objects, h.RetainedBytes)
	frugal, err := SummarizeWith(t.Context(), scatteredGraph(), Options{Frugal: true})
	if err != nil || !reflect.DeepEqual(frugal, want) {
		t.Errorf("the frugal summary differs (error %v)", err)
	}
	want.Dominators, want.NoDominators = nil, true
	for i := range want.Histogram {
		want.Histogram[i].RetainedBytes = 0
	}
	brief, err := SummarizeWith(t.Context(), scatteredGraph(), Options{SkipDominators: true})
	if err != nil || !reflect.DeepEqual(brief, want) {
		t.Errorf("without dominators, more than they differs (error %v)", err)
	}
}

func TestACancelledSummaryEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := SummarizeWith(ctx, scatteredGraph(), Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}
