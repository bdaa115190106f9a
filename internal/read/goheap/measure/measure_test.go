//go:build linux && (amd64 || arm64)

package measure_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap/measure"
	"github.com/leakhunt/leakhunt/internal/read/goheap/steptest"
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
	for _, c := range measure.Collections(t.Context(), set) {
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
