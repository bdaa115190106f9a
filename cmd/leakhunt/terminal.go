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
func terminalOptions(w io.Writer, format string) report.Options {
	o := report.Options{Format: report.Format(format), ASCII: locale.NeedsASCII()}
	if file, ok := w.(*os.File); ok && isTerminal(file) {
		o.Color = os.Getenv("NO_COLOR") == "" && enableEscapes(file)
		o.Width, _ = sizeOf(file)
	}
	return o
}

// sizeOf gives the usual size for one that is unknown.
func sizeOf(terminal *os.File) (columns, rows int) {
	if columns, rows, err := term.GetSize(int(terminal.Fd())); err == nil && columns > 0 && rows > 0 {
		return columns, rows
	}
	return 80, 24
}

// newView takes over standard error, until it is closed.
func newView(cmd *cobra.Command) *progress.View {
	if file, ok := cmd.ErrOrStderr().(*os.File); ok && isTerminal(file) && enableEscapes(file) {
		return progress.NewView(file, func() (int, int) { return sizeOf(file) })
	}
	return progress.NewView(cmd.ErrOrStderr(), nil)
}
