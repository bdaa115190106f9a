//go:build linux && (amd64 || arm64)

package infer_test

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap/infer"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/spans"
	"github.com/leakhunt/leakhunt/internal/read/goheap/steptest"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
)

type parcel struct {
	_     [5]int
	_     *string
	_     [7]int
	route []int
	_     [2]int
}

var kept *parcel

func TestAnObjectIsCheckedAgainstViewsAndFindsItsOwn(t *testing.T) {
	kept = &parcel{route: make([]int, 40)}
	set := steptest.Set(t)
	judge := infer.NewJudge(set, func(s *spans.Span, slot uint32) views.ID { return set.State[s.First+slot] })
	r, own := steptest.Ref(t, set, kept), set.Views.ViewOf(steptest.TypeOf[parcel](set))
	route := set.Views.ViewOf(steptest.TypeOf[[]int](set))
	for name, c := range map[string]struct {
		addr uint64
		view *views.View
		// wantName is empty where the object stays untyped.
		wantName string
		wantPart bool
	}{
		"its type":                   {steptest.Addr(kept), own, "infer_test.parcel", false},
		"a field":                    {steptest.Addr(&kept.route), route, "", true},
		"a field in the wrong place": {steptest.Addr(kept), route, "", false},
	} {
		state, _ := judge.Improve(r, views.Unreached, set.Views.All, c.addr, c.view, c.view.Size)
		got := set.Views.Of(state)
		if got.Name != c.wantName || views.IsSure(state) != (c.wantName != "") || (got.Shift > 0) != c.wantPart {
			t.Errorf("%s: state %#x, view %+v", name, state, got)
		}
	}
	if got := judge.Object(r, set.Views.Untyped); got != own {
		t.Errorf("inferred %+v", got)
	}
}

// A depot is known by the parcel that it points at. Any struct of four funcs fits a tariff.
type (
	depot struct {
		_     [3]int
		inner struct{ last *parcel }
		_     [9]int
		_     *int
	}
	tariff struct{ a, b, c, d func() }
)

var (
	store   *depot
	tariffs *tariff
)

func TestAVariableIsTypedOnlyByAPointeeOfAKnownType(t *testing.T) {
	kept, store = &parcel{}, &depot{}
	store.inner.last, tariffs = kept, &tariff{t.Fail, t.FailNow, t.SkipNow, t.Parallel}
	set := steptest.Set(t)
	judge := infer.NewJudge(set, func(s *spans.Span, slot uint32) views.ID { return set.State[s.First+slot] })
	const function = "github.com/leakhunt/leakhunt/internal/read/goheap/infer_test.f"
	typeOf := func(r objects.Ref) *views.View {
		o := set.Open(r.Span, r.Slot)
		return judge.Outside(&o, 8, function)
	}
	if got := typeOf(steptest.Ref(t, set, tariffs)); got != nil {
		t.Errorf("four funcs were taken for %s", got.Name)
	}
	if got := typeOf(steptest.Ref(t, set, store)); got != nil {
		t.Errorf("without a typed pointee it is %s", got.Name)
	}
	r := steptest.Ref(t, set, kept)
	set.State[r.Span.First+r.Slot] = set.Views.ViewOf(steptest.TypeOf[parcel](set)).ID
	if got := typeOf(steptest.Ref(t, set, store)); got != set.Views.ViewOf(steptest.TypeOf[depot](set)) {
		t.Errorf("got %+v", got)
	}
}
