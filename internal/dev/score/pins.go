package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const pinsHeader = `# What leakhunt says of each recording: the verdict, then the first suspect's confidence, outlook, kind and holder.
# Written by: go run ./internal/dev/score --pin
`

// knownWrong starts the line below a pin that misses its label.
const knownWrong = "    KNOWN WRONG: "

// A pin is the answer that a recording gets.
type pin struct {
	answer string
	// wrong, if the answer misses its label, says how, and what is right.
	wrong string
}

func pinOf(rep report, outcomes []outcome, want answer) pin {
	top := rep.first()
	p := pin{answer: strings.TrimSpace(strings.Join([]string{rep.Verdict, top.Confidence, top.Outlook, top.Kind, top.Holder}, " "))}
	if missed := misses(outcomes); missed != "" {
		p.wrong = fmt.Sprintf("misses %s. Right: %s", missed, want)
	}
	return p
}

// changesTo says how got differs from p, a line for each difference.
func (p pin) changesTo(got pin) []string {
	var changes []string
	if got.answer != p.answer {
		changes = append(changes, fmt.Sprintf("pinned as %q, and now %q", p.answer, got.answer))
	}
	switch {
	case got.wrong == p.wrong:
	case p.wrong == "":
		changes = append(changes, "newly wrong: it "+got.wrong)
	case got.wrong == "":
		changes = append(changes, "marked as known wrong, and now right")
	default:
		changes = append(changes, fmt.Sprintf("marked %q, and now it %s", p.wrong, got.wrong))
	}
	return changes
}

func (rs recordings) pinsFile() string { return filepath.Join(rs.dir(), "pins.txt") }

// readPins returns the pins by the names of their recordings.
func (rs recordings) readPins() (map[string]pin, error) {
	data, err := os.ReadFile(rs.pinsFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	pins := map[string]pin{}
	var name string
	for line := range strings.Lines(string(data)) {
		if wrong, marked := strings.CutPrefix(line, knownWrong); marked {
			pins[name] = pin{pins[name].answer, strings.TrimSpace(wrong)}
		} else if !strings.HasPrefix(line, "#") {
			var answer string
			name, answer, _ = strings.Cut(line, " ")
			pins[name] = pin{answer: strings.TrimSpace(answer)}
		}
	}
	return pins, nil
}

// pin renews the pins of the chosen recordings, prints what changes, and drops the pins that have no recording.
func (rs recordings) pin(chosen []recording, out io.Writer) error {
	pins, err := rs.readPins()
	if err != nil {
		return err
	}
	for _, r := range chosen {
		got, err := rs.answer(r)
		if err != nil {
			return err
		}
		for _, change := range pins[r.String()].changesTo(got) {
			fmt.Fprintf(out, "%s: %s\n", r, change)
		}
		pins[r.String()] = got
	}
	text := []byte(pinsHeader)
	for _, r := range rs.list() {
		p, pinned := pins[r.String()]
		if pinned {
			text = fmt.Appendf(text, "%-42s %s\n", r, p.answer)
		}
		if p.wrong != "" {
			text = fmt.Appendln(text, knownWrong+p.wrong)
		}
	}
	if err := os.WriteFile(rs.pinsFile(), text, 0o644); err != nil {
		return fmt.Errorf("%w; run from the repository's root", err)
	}
	return nil
}
