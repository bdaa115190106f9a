//go:build linux && (amd64 || arm64)

package views_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
	"github.com/leakhunt/leakhunt/internal/read/goheap/steptest"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

type order struct {
	ID    int
	Notes []string
	Inner struct{ next *order }
	Log   bytes.Buffer
}

func TestAViewNamesEachPointerAndHidesTheInsidesOfContainers(t *testing.T) {
	set := steptest.Set(t)
	v := set.Views.ViewOf(steptest.TypeOf[order](set)).Ready()
	var got []string
	for word := range v.Size / mem.WordSize {
		if s := v.SlotAt(word); s != nil {
			got = append(got, fmt.Sprint(word, set.Views.Labels.All[s.Label].Steps, " ", s.Target.Name))
		}
	}
	want := []string{
		"1 [views_test.order.Notes] []string",
		"4 [views_test.order.Inner views_test.order.Inner.next] views_test.order",
		"5 [views_test.order.Log] []uint8",
	}
	if !slices.Equal(got, want) || v.SlotAt(4).Target != v {
		t.Errorf("slots = %q, want %q", got, want)
	}
	if found := set.Views.Candidates(v.Size-1, v.Size, v.Bits); !slices.Contains(found, v) {
		t.Errorf("the type is not among the %d with its size and pointer bits", len(found))
	}
}

func TestAnOutlineMakesNoLabelsAndReadyAddsThem(t *testing.T) {
	set := steptest.Set(t)
	v := set.Views.ViewOf(steptest.TypeOf[order](set))
	labels := len(set.Views.Labels.All)
	outline := slices.Clone(set.Views.Outline(v).Slots)
	if len(set.Views.Labels.All) != labels || len(v.Gauges) > 0 {
		t.Errorf("the outline made %d labels and %d gauges", len(set.Views.Labels.All)-labels, len(v.Gauges))
	}
	alike := func(outlined, ready *views.Slot) bool {
		if outlined == nil || ready == nil {
			return outlined == ready
		}
		return outlined.Kind == ready.Kind && outlined.Target == ready.Target && ready.Label != outlined.Label
	}
	if !slices.EqualFunc(outline, v.Ready().Slots, alike) {
		t.Error("the slots differ in more than their labels")
	}
}
