//go:build linux && (amd64 || arm64)

package measure_test

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap/measure"
	"github.com/leakhunt/leakhunt/internal/read/goheap/steptest"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A job's last words are trimmed from the copy.
type job struct {
	name *string
	_    [19]int
}

type desk struct {
	jobs  []job
	index map[int]bool
	inbox chan *job
}

var kept any

func TestSlicesMapsAndChannelsAreMeasured(t *testing.T) {
	d := &desk{jobs: make([]job, 3), index: map[int]bool{1: true, 2: true}, inbox: make(chan *job, 9)}
	d.jobs[1].name, d.jobs[2].name = new(string), new(string)
	d.inbox <- &job{}
	kept = d
	set := steptest.Walked(t)
	var got []string
	collections := measure.Collections(t.Context(), set).Collections
	for _, c := range collections {
		if form := set.Views.FormList[c.Form]; form.Element == "measure_test.job" || form.Key == "int" && form.Element == "bool" {
			got = append(got, fmt.Sprint(form.Kind, " ", c.Length, c.Capacity, c.Consumed))
		}
	}
	for _, want := range []string{"slice 2 3 1", "map 2 0 0", "channel 1 9 0"} {
		if !slices.Contains(got, want) {
			t.Errorf("no %q among %q", want, got)
		}
	}
}

// Each of these has 64 slots, and an element type of its own to be told apart by.
type (
	ringOf[T any] struct {
		buf               []T
		head, tail, count int
	}
	sizedRing struct {
		slots   []uint16
		size, n int32
		front   int
		_       [20]int // the copy is trimmed before this
		rear    int
	}
	headOnly struct {
		head, length int
		values       []int32
	}
	matrix struct {
		cells []float32
		n, w  int
	}
	twoSlices struct {
		scratch           []float64
		items             []*job
		head, tail, count int
	}
)

func TestARingOfPlainValuesIsMeasuredByItsCounter(t *testing.T) {
	type (
		wrapped    int64
		backwards  int64
		unrelated  int64
		overfilled int64
	)
	kept = []any{
		&ringOf[wrapped]{make([]wrapped, 64), 60, 6, 10},
		&ringOf[backwards]{make([]backwards, 64), 1020, 1000, 20},
		&ringOf[unrelated]{make([]unrelated, 64), 0, 30, 7},
		&ringOf[overfilled]{make([]overfilled, 64), 0, 1, 65},
		&sizedRing{slots: make([]uint16, 64), size: 64, n: 9, front: 3, rear: 12},
		&headOnly{5, 11, make([]int32, 64)},
		&matrix{make([]float32, 64), 8, 8},
		&twoSlices{make([]float64, 64), make([]*job, 8), 0, 4, 4},
	}
	set := steptest.Walked(t)
	var got []string
	collections := measure.Collections(t.Context(), set).Collections
	for _, c := range collections {
		if c.Capacity == 64 {
			element := strings.TrimPrefix(set.Views.FormList[c.Form].Element, "measure_test.")
			got = append(got, fmt.Sprint(element, " ", c.Length, c.Front != c.Back))
		}
	}
	for _, want := range []string{
		"wrapped 10 true", "backwards 20 true", "uint16 9 true", "int32 11 false",
		"unrelated 64 false", "overfilled 64 false", "float32 64 false", "float64 64 false",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("no %q among %q", want, got)
		}
	}
}

func TestAPoolCountsTheMembersThatOutlivedACollection(t *testing.T) {
	const members = 300
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	pool := &sync.Pool{}
	kept = pool
	for range members {
		pool.Put(&job{})
	}
	set := steptest.Walked(t) // it collects once
	ref := steptest.Ref(t, set, pool)
	collections := measure.Collections(t.Context(), set).Collections
	for _, c := range collections {
		if uint32(c.In) == ref.Span.First+ref.Slot && set.Views.FormList[c.Form].Kind == snapshot.ShapePool {
			// With the race detector, Put drops a quarter of what it is given.
			if c.Length < members/2 || c.Length > members {
				t.Errorf("%d members, want %d", c.Length, members)
			}
			return
		}
	}
	t.Error("the pool was not measured")
}
