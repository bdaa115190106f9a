package mutators

import (
	"fmt"
	"math"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestOnlyACountOfMembersOrAShareIsKept(t *testing.T) {
	const members, bytes = 1000, 4 << 20
	r := &Reader{firstLimits: map[string]snapshot.Limit{}}
	for _, test := range []struct {
		holder, field string
		size, max     int64
		want          string
	}{
		{"a", "count", 1001, 5000, "1001 of 5000, share false, undercharges false"},
		{"a", "spent", 7373600000, 9373700001, "7866 of 10000, share true, undercharges false"},
		{"a", "spent", 7373600000, 9373700002, ""},
		{"b", "spent", 1 << 20, 1 << 21, "5000 of 10000, share true, undercharges false"},
		{"a", "cost", 16_000, 1 << 20, "152 of 10000, share true, undercharges true"},
		{"a", "past", 1 << 40, 7373, "1000000 of 10000, share true, undercharges false"},
		{"a", "unlimited", 7373600000, math.MaxInt64, ""},
		{"a", "unlimited", 7373600001, math.MaxInt64, "0 of 0, share true, undercharges false"},
	} {
		limit := snapshot.Limit{
			Size: snapshot.Quantity{Kind: snapshot.QuantityField, Name: test.field, Value: test.size},
			Max:  snapshot.Quantity{Kind: snapshot.QuantityField, Value: test.max}, Stack: snapshot.Stack{{Function: "main.pay"}},
		}
		m := snapshot.Mechanism{Focus: snapshot.Focus{Path: []snapshot.Step{{Kind: snapshot.StepGlobal, Name: test.holder}}}, Limits: []snapshot.Limit{limit}}
		got := ""
		for _, l := range r.Conceal(m, members, bytes) {
			got = fmt.Sprintf("%d of %d, share %t, undercharges %t", l.Size.Value, l.Max.Value, l.Share, l.Undercharges)
		}
		if got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
