package showvalues

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/analyze"
)

func texts(count int, of func(i int) string) (all []*text) {
	for i := range count {
		all = append(all, newText(i, of(i)))
	}
	return all
}

func TestPatternsMaskWhatVariesAndKeepTheRest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	letters := func() (word string) {
		for range 8 {
			word += string(rune('a' + random.IntN(26)))
		}
		return word
	}
	for want, of := range map[string]func(int) string{
		"trial-*":            func(i int) string { return fmt.Sprint("trial-", i) },
		"shard*":             func(i int) string { return fmt.Sprint("shard", i) },
		"/v2/users/*/orders": func(i int) string { return fmt.Sprintf("/v2/users/%d/orders", i) },
		"req_*":              func(int) string { return "req_" + letters() },
		"tmp*":               func(int) string { return "tmp" + letters() },
		"trace=*":            func(int) string { return fmt.Sprintf("trace=%08x", random.Uint32()) },
		"id *":               func(i int) string { return fmt.Sprintf("id %08x-ab1d-4000-8000-%012x", random.Uint32(), i) },
		"10.0.*:443":         func(i int) string { return fmt.Sprintf("10.0.%d.%d:443", i%7, i) },
		"200":                func(int) string { return "200" },
		`\x1b[2J\n*`:         func(i int) string { return fmt.Sprint("\x1b[2J\n", i) },
	} {
		if got := patternsOf("", texts(200, of)); len(got) != 1 || got[0].Pattern != want || got[0].Count != 200 {
			t.Errorf("want %s for all 200, got %v", want, got)
		}
	}
}

func TestWhatTellsMembersApartComesFirstAndTheRareIsLeftOut(t *testing.T) {
	all := slices.Concat(
		texts(100, func(int) string { return "GET" }), texts(90, func(i int) string { return fmt.Sprint("trial-", i) }),
		texts(100, func(i int) string { return fmt.Sprint(i) }), texts(2, func(int) string { return "a rare one" }),
	)
	want := []analyze.Pattern{
		{Pattern: "trial-*", Count: 90, Distinct: 90}, {Pattern: "GET", Count: 100, Distinct: 1}, {Pattern: "*", Count: 100, Distinct: 100},
	}
	if got := commonest(patternsOf("", all), 100, nil); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAPeersPortIsMaskedOnlyIfItVaries(t *testing.T) {
	all := slices.Concat(
		texts(30, func(i int) string { return fmt.Sprint("10.0.0.1:", 40000+i) }),
		texts(20, func(int) string { return "[::1]:5432" }),
	)
	want := []analyze.Pattern{{Pattern: "10.0.0.1:*", Count: 30, Distinct: 30}, {Pattern: "[::1]:5432", Count: 20, Distinct: 1}}
	if got := peersOf(all); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
