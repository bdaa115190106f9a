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
		field     string
		size, max int64
		want      string
	}{
		{"count", 1001, 5000, "1001 of 5000, share false, undercharges false"},
		{"spent", 7373600000, 9373700001, "7866 of 10000, share true, undercharges false"},
		{"spent", 7373600000, 9373700002, ""},
		{"cost", 16_000, 1 << 20, "152 of 10000, share true, undercharges true"},
		{"past", 1 << 40, 7373, "1000000 of 10000, share true, undercharges false"},
		{"unlimited", 7373600000, math.MaxInt64, ""},
		{"unlimited", 7373600001, math.MaxInt64, "0 of 0, share true, undercharges false"},
	} {
		limit := snapshot.Limit{
			Size: snapshot.Quantity{Kind: snapshot.QuantityField, Name: test.field, Value: test.size},
			Max:  snapshot.Quantity{Kind: snapshot.QuantityField, Value: test.max}, Stack: snapshot.Stack{{Function: "main.pay"}},
		}
		got := ""
		for _, l := range r.Conceal([]snapshot.Limit{limit}, members, bytes) {
			got = fmt.Sprintf("%d of %d, share %t, undercharges %t", l.Size.Value, l.Max.Value, l.Share, l.Undercharges)
		}
		if got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
