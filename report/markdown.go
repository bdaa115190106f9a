package report

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// markdownSites is how many allocation stacks a suspect shows. It keeps a report well inside the
// 65,536 characters of a GitHub comment.
const markdownSites = 3

// A document collects GitHub-flavoured Markdown.
type document struct{ out strings.Builder }

func (d *document) flush(w io.Writer) error {
	_, err := io.WriteString(w, strings.TrimSuffix(d.out.String(), "\n"))
	return err
}

// block adds lines, and the blank line that ends them.
func (d *document) block(lines ...string) {
	if len(lines) > 0 {
		d.out.WriteString(strings.Join(lines, "\n") + "\n\n")
	}
}

// table takes cells that are already Markdown, and a rule that aligns them.
func (d *document) table(header []string, rule string, rows [][]string) {
	d.block(slices.Concat([]string{tableRow(header), rule}, mapSlice(rows, tableRow))...)
}

// A pipe ends a cell even inside a code span. Parsers disagree on one that
// follows a backslash, so that backslash is spelled out.
var escapePipes = strings.NewReplacer(`\|`, `\x5c\|`, `|`, `\|`)

func tableRow(cells []string) string {
	return "| " + strings.Join(mapSlice(cells, escapePipes.Replace), " | ") + " |"
}

var backticks = regexp.MustCompile("`+")

// fence returns a run of backticks that is longer than any in the text.
func fence(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// code shows inert text literally.
func code(text string) string {
	if text == "" {
		return ""
	}
	f := fence(text, 1)
	if len(f) > 1 {
		text = " " + text + " "
	}
	return f + text + f
}

var (
	// markup finds what Markdown, or a site that renders it, would act on:
	// formatting, tags, entities, links, mentions, references and emoji.
	markup      = regexp.MustCompile("[\\\\`*_\\[\\]<&~|$@#]|://|(?i:www\\.)|:[\\w+-]+:")
	quotedWord  = regexp.MustCompile("^\\(?`[^`]+`[.,;:)]*$")
	blockMarker = regexp.MustCompile(`^(?:[>+=-]|\d+[.)](?: |$))`)
)

// sentence shows inert prose, with any word that could be markup set as code.
// A backslash would not stop links and mentions.
func sentence(text string) string {
	text = word.ReplaceAllStringFunc(text, func(w string) string {
		if isCommand(w) {
			return code(w)
		}
		if !markup.MatchString(w) || quotedWord.MatchString(w) {
			return w
		}
		name := strings.TrimRight(w, ".,;:")
		return code(name) + w[len(name):]
	})
	return blockMarker.ReplaceAllStringFunc(text, func(marker string) string {
		i := strings.IndexAny(marker, ">+=-.)")
		return marker[:i] + `\` + marker[i:]
	})
}

func bullet(text string) string { return "- " + sentence(text) }

func (d *document) report(v *view, withChanges bool) {
	d.block("## " + strings.TrimSuffix(sentence(v.Headline)+": "+sentence(v.Summary), ": "))
	if len(v.About) > 0 {
		d.block(sentence(strings.Join(v.About, ", ")))
	}
	if len(v.Full)+len(v.Brief) > 1 || len(v.Brief) > 0 {
		d.table([]string{"#", "Suspect", "Where", "Size", "Growth", "Status", "ID"}, "|--:|---|---|--:|--:|---|---|",
			mapSlice(slices.Concat(v.Full, v.Brief), func(s suspectView) []string {
				return []string{fmt.Sprint(s.Rank), sentence(s.Title), code(s.Name), s.Size, s.Rate, sentence(s.Standing), code(s.ID)}
			}))
	}
	for _, s := range v.Full {
		d.suspect(s)
	}
	if withChanges && len(v.Changes) > 0 {
		d.block("### What changed")
		d.table([]string{"Name", "Before", "After", "Change"}, "|---|--:|--:|--:|",
			mapSlice(v.Changes, func(c changeView) []string { return []string{code(c.Name), c.Before, c.After, c.Change} }))
	}
	if v.ShowLargest() {
		d.block("### " + v.LargestTitle)
		d.table([]string{"Name", "Size", "Share"}, "|---|--:|--:|",
			mapSlice(v.Largest, func(p portion) []string { return []string{code(p.Name), p.Size, sentence(percent(p.Share))} }))
	}
	if v.RSS != nil {
		d.block("### Where is my RSS? " + v.RSS.Total + " resident")
		d.table([]string{"Part", "Size", "Share", "Change"}, "|---|--:|--:|--:|",
			mapSlice(v.RSS.Parts, func(p portion) []string { return []string{p.Name, p.Size, sentence(percent(p.Share)), p.Change} }))
	}
	d.notes("### Notes", v.Notes)
}

func (d *document) notes(heading string, notes []string) {
	if len(notes) > 0 {
		d.block(heading)
		d.block(mapSlice(notes, bullet)...)
	}
}

func (d *document) suspect(s suspectView) {
	d.block(fmt.Sprintf("### %d. %s (%s)", s.Rank, sentence(s.Title), sentence(s.Standing)))
	var facts []string
	add := func(label string, values ...string) {
		if values = present(values); len(values) > 0 {
			facts = append(facts, "- **"+label+":** "+strings.Join(values, ", "))
		}
	}
	add("Held by", code(s.Holder), sentence(s.Whose))
	add("Size", s.Size, sentence(s.ShareText()), s.Alone())
	add("Growth", s.Growth, s.Rate, sparkline(s.SeriesBytes, sparklineCells))
	for _, a := range s.Activities {
		between := " ← "
		if a.Alternatives {
			between = " or "
		}
		calls := mapSlice(a.Calls, func(f frameView) string { return strings.TrimSpace(code(f.Function) + " " + code(f.Place)) })
		add(a.Title(), strings.TrimSpace(sentence(a.Lead)+" "+strings.Join(calls, between)))
	}
	if route := s.Route(); len(route) > 1 {
		add("Path", strings.Join(mapSlice(route, code), " → "))
	}
	add("Also held by", mapSlice(s.SharedWith, code)...)
	if len(s.Sites) > 0 {
		add("Allocated", code(s.Sites[0].Line.Function), code(s.Sites[0].Line.Place))
	}
	add("ID", code(s.ID))
	d.block(facts...)
	if len(s.Evidence) > 0 {
		d.block("**Evidence**")
		d.block(mapSlice(s.Evidence, bullet)...)
	}
	if s.Advice != "" {
		d.block("**Fix:** " + sentence(s.Advice))
	}
	d.values(s.Values)
	d.stacks(s.Sites[:min(len(s.Sites), markdownSites)])
}

func (d *document) stacks(sites []siteView) {
	if len(sites) == 0 {
		return
	}
	var lines []string
	for _, site := range sites {
		lines = append(lines, site.Size)
		for _, f := range site.Stack {
			lines = append(lines, strings.TrimRight("  "+f.FullFunction+"  "+f.Place, " "))
			if f.Source != "" {
				lines = append(lines, "    > "+f.Source)
			}
		}
	}
	text := strings.Join(lines, "\n")
	f := fence(text, 3)
	d.block("<details><summary>Allocation stacks</summary>")
	d.block(f+"text", text, f)
	d.block("</details>")
}
