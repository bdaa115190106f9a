package explore

import (
	tea "charm.land/bubbletea/v2"
)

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
