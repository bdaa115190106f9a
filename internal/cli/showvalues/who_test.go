package showvalues

import (
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
)

func TestWhoAsksComesFirstAndThenWhatOnlyNewMembersHave(t *testing.T) {
	same := func(field, text string) analyze.Pattern {
		return analyze.Pattern{Field: field, Pattern: text, Count: 100, Distinct: 1}
	}
	want := []analyze.Pattern{
		same("req.RequestURI", "/user/events"), same("req.Header[User-Agent]", "curl/8"),
		{Field: "id", Pattern: "r-*", Count: 100, Distinct: 100}, same("mode", "streaming"), same("proto", "HTTP/1.1"),
	}
	all := append(slices.Clone(want), same("req.URL.RawPath", "/user/events"))
	slices.Reverse(all)
	if got := commonest(all, 100, contrastOf([]analyze.Pattern{same("proto", "HTTP/1.1")}, 100)); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestAHeadersValueIsNamedByItsKey(t *testing.T) {
	leaf := func(name, field, text string) contents.Leaf {
		return contents.Leaf{Value: contents.Value{Name: name, Kind: contents.String, Text: text}, Field: field}
	}
	got := nameByKeys([]contents.Leaf{
		leaf("h[1].key", "h[].key", "User-Agent"), leaf("h[1].value[0]", "h[].value[]", "curl"), leaf("h[10].value[0]", "h[].value[]", "gzip"),
	})
	if got[0].Text != "" || got[1].Field != "h[User-Agent]" || got[2].Field != "h[].value[]" {
		t.Errorf("got %v", got)
	}
}
