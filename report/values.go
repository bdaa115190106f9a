package report

import (
	"cmp"
	"fmt"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// textPatterns is how many patterns are shown in text. Whole members are only in JSON and HTML.
const textPatterns = 3

// dataWarning is in the head of a report that has values, where nobody can miss it.
const dataWarning = "holds application data"

// A valuesView is what a collection's members have in common, as inert text.
type valuesView struct {
	Holder string
	// Members is "150 new members", with how many were read if not all.
	Members         string
	Patterns, Peers []patternView
	// Examples have "field=value" for each field.
	Examples [][]string
}

type patternView struct{ Field, Text, Count string }

func newValuesView(v *analyze.Values) *valuesView {
	if v == nil {
		return nil
	}
	noun := "member"
	if v.New {
		noun = "new member"
	}
	view := &valuesView{Holder: shortName(v.Holder), Members: render.Counted(v.Members, noun)}
	if v.Read < v.Members {
		view.Members = fmt.Sprintf("a sample of %s from %s", units.Count(v.Read), view.Members)
	}
	pattern := func(p analyze.Pattern) patternView {
		count := fmt.Sprintf("%s of %s", units.Count(p.Count), units.Count(v.Read))
		if p.Distinct > 1 {
			count += fmt.Sprintf(", %s different", units.Count(p.Distinct))
		}
		return patternView{Field: render.Inert(p.Field), Text: `"` + render.Inert(p.Pattern) + `"`, Count: count}
	}
	view.Patterns, view.Peers = lists.Map(v.Patterns, pattern), lists.Map(v.Peers, pattern)
	for _, member := range v.Examples {
		view.Examples = append(view.Examples, lists.Map(member, func(f analyze.FieldValue) string {
			if f.Field == "" {
				return render.Inert(f.Value)
			}
			return render.Inert(f.Field + "=" + f.Value)
		}))
	}
	return view
}

// Where says which field has the text, unless the member is the text.
func (p patternView) Where() string {
	if p.Field == "" {
		return ""
	}
	return "in " + p.Field
}

// inCommon prints the patterns and the peers.
func (p *printer) inCommon(v *valuesView) {
	if v == nil {
		return
	}
	if len(v.Patterns)+len(v.Peers) == 0 {
		p.Fact("values", "no text in common among "+v.Members, p.Plain)
		return
	}
	p.Fact("values", "in common among "+v.Members+":", p.Plain)
	list := func(label string, patterns []patternView) {
		for _, one := range patterns[:min(len(patterns), textPatterns)] {
			p.HangWords(p.Label(label), render.Separated(render.Present([]string{one.Text, one.Count, one.Where()}), " "), p.Name)
			label = ""
		}
	}
	list("", v.Patterns)
	list("peers", v.Peers)
}

// collectionValues is the part of an inspection that has values.
func (p *printer) collectionValues(all []analyze.Values) {
	for _, v := range all {
		view := newValuesView(&v)
		p.Heading("Values in " + cmp.Or(view.Holder, "a collection"))
		p.inCommon(view)
	}
}

// values sets every value as code, so that none can be markup, a link or a mention.
func (d *document) values(v *valuesView) {
	if v == nil {
		return
	}
	d.Block("**Values** of " + v.Members)
	var lines []string
	for _, p := range v.Patterns {
		lines = append(lines, "- "+render.Join(", in ", render.Code(p.Text)+": "+p.Count, render.Code(p.Field)))
	}
	for _, p := range v.Peers {
		lines = append(lines, "- Peer "+render.Code(p.Text)+": "+p.Count)
	}
	d.Block(lines...)
}
