package progress

import (
	"io"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// A panel keeps some lines at the foot of a terminal, below whatever is logged. It reads no
// keys and asks the terminal nothing, so Ctrl-C stays a signal and a watch can run in the background.
type panel struct {
	program *tea.Program
	ended   chan struct{}
}

func startPanel(out io.Writer) *panel {
	const framesPerSecond = 4 // a watch runs for days
	p := &panel{ended: make(chan struct{}), program: tea.NewProgram(panelModel{},
		tea.WithOutput(out), tea.WithInput(nil), tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond))}
	go func() {
		defer close(p.ended)
		_, _ = p.program.Run() // progress is not worth failing for
	}()
	return p
}

func (p *panel) show(lines []string) { p.program.Send(panelLines(lines)) }

func (p *panel) log(line string) { p.program.Send(tea.Println(line)()) }

// close takes the panel off the screen.
func (p *panel) close() {
	p.show(nil)
	p.program.Quit()
	<-p.ended
}

type panelLines []string

type panelModel struct {
	lines panelLines
	width int
}

func (panelModel) Init() tea.Cmd { return nil }

func (m panelModel) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case panelLines:
		m.lines = msg
	case tea.WindowSizeMsg:
		m.width = msg.Width
	}
	return m, nil
}

func (m panelModel) View() tea.View {
	lines := render.Map(m.lines, func(line string) string { return ansi.Truncate(line, m.width-1, "...") })
	v := tea.NewView(strings.Join(lines, "\n"))
	v.DisableBracketedPasteMode = true
	return v
}
