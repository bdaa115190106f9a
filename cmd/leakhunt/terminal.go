package main

import (
	"io"
	"os"

	"github.com/muesli/termenv"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/leakhunt/leakhunt/internal/base/locale"
	"github.com/leakhunt/leakhunt/internal/cli/progress"
	"github.com/leakhunt/leakhunt/report"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// enableEscapes reports whether a terminal obeys escape sequences, which
// Windows does only when asked.
func enableEscapes(terminal *os.File) bool {
	if os.Getenv("TERM") == "dumb" {
		return false
	}
	_, err := termenv.EnableVirtualTerminalProcessing(termenv.NewOutput(terminal))
	return err == nil
}

// stdinUnlessTerminal keeps "-" from waiting in silence for a typed profile.
func stdinUnlessTerminal(cmd *cobra.Command) io.Reader {
	if file, ok := cmd.InOrStdin().(*os.File); ok && isTerminal(file) {
		return nil
	}
	return cmd.InOrStdin()
}

// terminalOptions gives colour and width for a terminal, and neither otherwise.
func terminalOptions(w io.Writer) report.Options {
	file, ok := w.(*os.File)
	if !ok || !isTerminal(file) {
		return report.Options{ASCII: locale.NeedsASCII()}
	}
	width, _, _ := term.GetSize(int(file.Fd())) // zero, the default, if unknown
	return report.Options{Color: os.Getenv("NO_COLOR") == "" && enableEscapes(file), Width: width, ASCII: locale.NeedsASCII()}
}

// terminalSize returns nil unless w is a terminal that can be redrawn.
func terminalSize(w io.Writer) func() (columns, rows int) {
	file, ok := w.(*os.File)
	if !ok || !isTerminal(file) || !enableEscapes(file) {
		return nil
	}
	return func() (int, int) {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 && rows > 0 {
			return columns, rows
		}
		return 80, 24
	}
}

// newView takes over standard error, until it is closed.
func newView(cmd *cobra.Command) *progress.View {
	return progress.NewView(cmd.ErrOrStderr(), terminalSize(cmd.ErrOrStderr()))
}
