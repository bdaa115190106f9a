package explore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/leakhunt/leakhunt/internal/base/locale"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

const (
	// Above the rows are the tabs, the title and the columns' heads. Below are a rule,
	// the selected row in full and two lines of keys.
	detailLines = 2
	frameLines  = 3 + 1 + detailLines + 2
	// textColumns is the width at which running text is broken into rows.
	textColumns = 78
)

var (
	bold     = ansi.NewStyle().Bold()
	faint    = ansi.NewStyle().Faint()
	reversed = ansi.NewStyle().Reverse(true)
)

// safe drops what a terminal might obey, and spells out what it cannot show. Names
// come from outside, as values do.
func safe(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return -1
	}, text)
	if locale.NeedsASCII() {
		return locale.ASCII(text)
	}
	return text
}

func (m *Model) fit(text string) string { return ansi.Truncate(safe(text), m.width, "...") }

// fitEnd keeps the end, which of a path says more than the start.
func (m *Model) fitEnd(text string) string {
	const keptStart = 24
	text = safe(text)
	if over := ansi.StringWidth(text) - m.width; over > 0 && m.width > 2*keptStart {
		return ansi.Truncate(text, keptStart, "") + ansi.TruncateLeft(text, keptStart+over+3, "...")
	}
	return m.fit(text)
}

func (m *Model) rowLines() int { return max(1, m.height-frameLines-len(m.screen().about)) }

// View is for [tea.Model].
func (m *Model) View() tea.View {
	s := m.screen()
	lines := []string{m.tabLine(), bold.Styled(m.fit(s.title))}
	for _, line := range s.about {
		lines = append(lines, m.fitEnd(line))
	}
	lines = append(lines, faint.Styled(m.rowLine(" ", row{size: s.columns[0], count: s.columns[1], text: s.columns[2]})))
	lines = slices.Concat(lines, m.rows(), []string{m.rule()}, m.detail(), m.keyLines())
	v := tea.NewView(strings.Join(lines[:min(len(lines), m.height)], "\n"))
	v.AltScreen = true
	return v
}

func (m *Model) tabLine() string {
	var line string
	for i, t := range m.tabs {
		name := fmt.Sprintf(" %d %s ", i+1, t.name)
		if i == m.tab {
			name = reversed.Styled(name)
		}
		line += name
	}
	status := safe(m.browser.Snapshot.Target.Program)
	if m.browser.flattener != nil {
		status = bold.Styled("shows application data")
	}
	gap := max(1, m.width-ansi.StringWidth(line)-ansi.StringWidth(status))
	return ansi.Truncate(line+strings.Repeat(" ", gap)+status, m.width, "")
}

func (m *Model) rowLine(marker string, r row) string {
	line, columns := marker, m.screen().columns
	if columns[0] != "" {
		line += fmt.Sprintf("%9s ", r.size)
	}
	if columns[1] != "" {
		line += fmt.Sprintf("%10s ", r.count)
	}
	return m.fit(line + " " + r.text)
}

func (m *Model) rows() []string {
	s, lines := m.screen(), make([]string, m.rowLines())
	for i := s.top; i < min(s.length, s.top+len(lines)); i++ {
		if i != s.cursor {
			lines[i-s.top] = m.rowLine(" ", s.at(i))
			continue
		}
		line := m.rowLine(">", s.at(i))
		lines[i-s.top] = reversed.Styled(line + strings.Repeat(" ", max(0, m.width-ansi.StringWidth(line))))
	}
	if s.length == 0 && s.next == nil {
		lines[0] = m.fit("  " + cmp.Or(s.empty, "There are none."))
	}
	return lines
}

// rule says where in the list the cursor is.
func (m *Model) rule() string {
	s := m.screen()
	place := fmt.Sprintf("-- %s of %s ", units.Count(int64(min(s.cursor+1, s.length))), units.Count(int64(s.length)))
	switch {
	case m.working:
		place += "so far; looking... "
	case s.cut:
		place += "listed; a search goes through the rest "
	case s.next != nil:
		place += "so far "
	}
	return faint.Styled(m.fit(place + strings.Repeat("-", max(0, m.width-len(place)))))
}

// detail has the selected row's text, if the row has no room for all of it.
func (m *Model) detail() []string {
	lines := make([]string, detailLines)
	if r := m.selected(); !strings.HasSuffix(m.rowLine(" ", r), safe(r.text)) {
		copy(lines, strings.Split(ansi.Hardwrap(ansi.Truncate(safe(r.text), detailLines*m.width, "..."), m.width, true), "\n"))
	}
	return lines
}

func (m *Model) keyLines() []string {
	key := func(key, name string) string { return bold.Styled(key) + " " + name + "  " }
	if m.typing {
		return []string{m.fitEnd("/" + string(m.query) + "_"), ansi.Truncate(key("enter", "search")+key("esc", "cancel"), m.width, "")}
	}
	var own string
	if m.selected().open != nil {
		own = key("enter", "open")
	}
	for _, a := range m.actions() {
		own += key(a.key, a.name)
	}
	always := key("up/down", "move") + key("esc", "back") + key("/", "search") + key("1-4", "views") + key("?", "keys") + key("q", "quit")
	return []string{ansi.Truncate(own, m.width, ""), ansi.Truncate(always, m.width, "")}
}

// textScreen has a row for each line of some paragraphs.
func textScreen(title string, paragraphs []string) *screen {
	var rows []row
	for _, paragraph := range paragraphs {
		for _, line := range wrapped(paragraph) {
			rows = append(rows, row{text: line})
		}
	}
	return &screen{title: title, list: fixedList(rows)}
}

func wrapped(paragraph string) []string {
	return strings.Split(ansi.Wrap(safe(paragraph), textColumns, ""), "\n")
}
