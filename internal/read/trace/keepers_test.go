package trace

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestPagesGoToWhoKeepsThemOnlyIfMostTrialsAgree(t *testing.T) {
	by := func(function string) touch { return touch{pages: 4, stack: snapshot.Stack{{Function: function}}} }
	callerOf := func(t touch) string { return t.stack[0].Function }
	for _, c := range []struct {
		votes []string
		want  string
	}{
		{nil, "parse"},
		{[]string{"leak"}, "parse"},
		{[]string{"leak", "leak"}, "leak"},
		{[]string{"parse", "leak", "leak"}, "leak"},
		{[]string{"parse", "parse", "leak", "leak"}, "parse"},
	} {
		k := newKeepers()
		for _, vote := range c.votes {
			k.votes["parse"] = append(k.votes["parse"], touch{stack: by(vote).stack})
		}
		if got := k.of(by("parse"), callerOf); callerOf(got) != c.want || got.pages != 4 {
			t.Errorf("after %v, %d pages go to %s, want 4 to %s", c.votes, got.pages, callerOf(got), c.want)
		}
	}
}
