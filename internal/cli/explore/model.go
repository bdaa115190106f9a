package explore

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	tea "charm.land/bubbletea/v2"
)

// workSlice is how long a list may look for rows before the screen is drawn and keys are heard.
const workSlice = 20 * time.Millisecond

// A Model is the explorer's state, for package bubbletea.
type Model struct {
	browser *browser
	tabs    []tab
	tab     int
	// stack has the screens that lead to the one shown, which is the last.
	stack         []*screen
	width, height int
	// typing is set while query is being entered.
	typing bool
	query  []rune
	// toEnd keeps the cursor on the last row while more are found.
	toEnd bool
	// working is set while a workMsg is on its way.
	working bool
}

type tab struct {
	name string
	open func() *screen
}

// workMsg asks for another slice of work.
type workMsg struct{}

func newModel(b *browser) *Model {
	return &Model{
		browser: b, width: 80, height: 24, stack: []*screen{b.suspects()},
		tabs: []tab{{"Suspects", b.suspects}, {"Holders", b.roots}, {"Dominators", b.dominators}, {"Types", b.types}},
	}
}

// close ends the searches that are still open. The heap may be let go after it.
func (m *Model) close() { m.backTo(0) }

func (m *Model) screen() *screen { return m.stack[len(m.stack)-1] }

func (m *Model) backTo(depth int) {
	for _, s := range m.stack[depth:] {
		s.stop()
	}
	m.stack = m.stack[:depth]
}

// Init is for [tea.Model].
func (m *Model) Init() tea.Cmd { return nil }

// Update is for [tea.Model].
func (m *Model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		if msg.Width > 0 && msg.Height > 0 {
			m.width, m.height = msg.Width, msg.Height
		}
	case workMsg:
		m.working = false
	case tea.PasteMsg:
		if m.typing {
			m.query = append(m.query, []rune(msg.Content)...)
		}
	case tea.KeyPressMsg:
		m.toEnd = false
		switch key := msg.String(); {
		case key == "ctrl+c", key == "q" && !m.typing:
			return m, tea.Quit
		case m.typing:
			m.typeKey(msg)
		default:
			m.press(key)
		}
	}
	return m, m.work()
}

// work finds the rows that the screen needs, and keeps the cursor on one that is in sight.
func (m *Model) work() tea.Cmd {
	s := m.screen()
	rows := m.rowLines()
	wanted := s.cursor + 2*rows
	if m.toEnd {
		wanted, s.cursor = math.MaxInt, math.MaxInt
	}
	s.find(wanted, time.Now().Add(workSlice))
	s.cursor = max(0, min(s.cursor, s.length-1))
	s.top = min(max(s.top, s.cursor-rows+1), s.cursor)
	if !s.lacks(wanted) || m.working {
		return nil
	}
	m.working = true
	return func() tea.Msg { return workMsg{} }
}

func (m *Model) press(key string) {
	s := m.screen()
	switch key {
	case "up", "k":
		s.cursor = max(0, s.cursor-1)
	case "down", "j":
		s.cursor++
	case "pgup", "b":
		s.cursor = max(0, s.cursor-m.rowLines())
	case "pgdown", "space":
		s.cursor += m.rowLines()
	case "home", "g":
		s.cursor = 0
	case "end", "G":
		m.toEnd = true
	case "enter", "right", "l":
		m.push(m.selected().open)
	case "esc", "left", "h", "backspace":
		m.backTo(max(1, len(m.stack)-1))
	case "/":
		m.typing, m.query = true, nil
	case "tab":
		m.switchTo((m.tab + 1) % len(m.tabs))
	case "1", "2", "3", "4":
		m.switchTo(int(key[0] - '1'))
	case "s":
		m.browser.revealsSecrets = !m.browser.revealsSecrets
	case "?":
		m.push(help)
	default:
		for _, a := range m.actions() {
			if a.key == key {
				m.push(a.open)
			}
		}
	}
}

func (m *Model) typeKey(key tea.KeyPressMsg) {
	switch key.String() {
	case "esc":
		m.typing = false
	case "backspace":
		m.query = m.query[:max(0, len(m.query)-1)]
	case "enter":
		if m.typing = false; len(m.query) > 0 {
			m.push(m.search)
		}
	default:
		m.query = append(m.query, []rune(key.Text)...)
	}
}

func (m *Model) search() *screen {
	in := m.screen()
	if in.searchesNames {
		in = m.browser.names()
	}
	return &screen{
		title: `"` + string(m.query) + `" in: ` + in.title, columns: in.columns, list: in.filter(string(m.query)),
		empty: "Nothing here has that text.",
	}
}

func (m *Model) push(open func() *screen) {
	if open != nil {
		m.stack = append(m.stack, open())
	}
}

func (m *Model) switchTo(tab int) {
	m.backTo(0)
	m.tab = tab
	m.push(m.tabs[tab].open)
}

func (m *Model) selected() row {
	if s := m.screen(); s.cursor < s.length {
		return s.at(s.cursor)
	}
	return row{}
}

func (m *Model) actions() []action {
	if own := m.screen().actions; len(own) > 0 {
		return own
	}
	return m.selected().actions
}

func help() *screen {
	return textScreen("Keys", []string{
		"up, down, k, j         move by a row",
		"pgup, pgdn, b, space   move by a page",
		"home, end, g, G        go to the first or the last row",
		"enter, right, l        open the row",
		"esc, left, h           go back",
		"1 to 4, tab            start again from suspects, holders, dominators or types",
		"/                      search this list; from 1 or 2, all holders and types",
		"m, o                   a holder's members, or all its objects",
		"x, a                   its finished members, or its members by age",
		"t, i                   its place in the tree of holders, or more about it",
		"p, r                   an object's path from a root, or who points at it",
		"d, e                   what only it keeps alive, or all that it points at",
		"f                      among dominators, an object's fields",
		"s                      show or hide cookies, tokens, keys and passwords",
		"q, ctrl+c              quit",
		"",
		"\"Retained\" is what would be freed with one object. \"Held\" is what is first",
		"reached through a holder, whether or not others point at it too.",
	})
}

// Run takes over the terminal until the user quits or ctx ends.
func (m *Model) Run(ctx context.Context, keys io.Reader, screen io.Writer) error {
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(keys), tea.WithOutput(screen), tea.WithoutSignalHandler()).Run()
	if errors.Is(err, tea.ErrProgramKilled) && ctx.Err() != nil {
		return nil
	}
	return err
}

var namedKeys = map[string]rune{
	"up": tea.KeyUp, "down": tea.KeyDown, "pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown, "home": tea.KeyHome, "end": tea.KeyEnd,
	"enter": tea.KeyEnter, "esc": tea.KeyEscape, "backspace": tea.KeyBackspace, "tab": tea.KeyTab,
}

// Press drives the model without a terminal, for tests and the benchmark. It takes one key,
// such as "enter" or "p", and returns the next screen. With no key, it does one more slice
// of the work that the last screen said was unfinished.
func (m *Model) Press(key string) (screen string, unfinished bool) {
	switch code, isNamed := namedKeys[key]; {
	case key == "":
		m.Update(workMsg{})
	case isNamed:
		m.Update(tea.KeyPressMsg{Code: code})
	default:
		m.Update(tea.KeyPressMsg{Code: []rune(key)[0], Text: key})
	}
	return m.View().Content, m.working
}
