package render

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/lists"
)

// A Document collects GitHub-flavoured Markdown.
type Document struct{ out strings.Builder }

// Flush writes all that was added.
func (d *Document) Flush(w io.Writer) error {
	_, err := io.WriteString(w, strings.TrimSuffix(d.out.String(), "\n"))
	return err
}

// Block adds lines, but for empty ones, and the blank line that ends them.
func (d *Document) Block(lines ...string) {
	if lines = Present(lines); len(lines) > 0 {
		d.out.WriteString(strings.Join(lines, "\n") + "\n\n")
	}
}

// Table takes cells that are already Markdown, and a rule that aligns them.
func (d *Document) Table(header []string, rule string, rows [][]string) {
	d.Block(slices.Concat([]string{tableRow(header), rule}, lists.Map(rows, tableRow))...)
}

// Fact is a labelled item of a list, with those of the values that are known. It is empty if none is.
func Fact(label string, values ...string) string {
	if values = Present(values); len(values) == 0 {
		return ""
	}
	return "- **" + label + ":** " + strings.Join(values, ", ")
}

// A pipe ends a cell even inside a code span. Parsers disagree on one that
// follows a backslash, so that backslash is escaped.
var escapePipes = strings.NewReplacer(`\|`, `\x5c\|`, `|`, `\|`)

func tableRow(cells []string) string {
	return "| " + strings.Join(lists.Map(cells, escapePipes.Replace), " | ") + " |"
}

var backticks = regexp.MustCompile("`+")

// Fence returns a run of backticks that is longer than any in the text.
func Fence(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// Code shows inert text literally.
func Code(text string) string {
	if text == "" {
		return ""
	}
	f := Fence(text, 1)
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

// Sentence shows inert prose, with any word that could be markup set as code.
// A backslash would not stop links and mentions.
func Sentence(text string) string {
	text = word.ReplaceAllStringFunc(text, func(w string) string {
		if !markup.MatchString(w) || quotedWord.MatchString(w) {
			return w
		}
		name := strings.TrimRight(w, ".,;:")
		return Code(name) + w[len(name):]
	})
	return blockMarker.ReplaceAllStringFunc(text, func(marker string) string {
		i := strings.IndexAny(marker, ">+=-.)")
		return marker[:i] + `\` + marker[i:]
	})
}

// Markdown is the text as a [Sentence], and the command as code.
func (m Message) Markdown() string {
	return strings.TrimSpace(Sentence(m.Text) + " " + Code(m.Command))
}

// Bullet is a [Sentence] in a list.
func Bullet(text string) string { return "- " + Sentence(text) }

// Notes adds the section of notes, if there are any.
func (d *Document) Notes(heading string, notes []Message) {
	if len(notes) > 0 {
		d.Block(heading)
		d.Block(lists.Map(notes, func(m Message) string { return "- " + m.Markdown() })...)
	}
}
