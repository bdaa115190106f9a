package snapfile

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
	"github.com/leakhunt/leakhunt/internal/snapshot/waitstate"
)

// goroutineHeader starts each goroutine of a debug=2 profile, a panic or a
// SIGQUIT dump. Labels may follow the state.
var goroutineHeader = regexp.MustCompile(`goroutine (\d+) (?:gp=\S+ m=\S+ (?:mp=\S+ )?)?\[([^\],]*).*:$`)

// A dumpReader reads goroutines, each a header and then two lines a frame: the
// call with its arguments, and its position.
type dumpReader struct {
	*textReader
	ids    map[string]bool
	leaked *builder

	reason string // of the current goroutine; empty between goroutines
	stack  []hashedFrame
	call   string // the last line, if it can be a call
}

func (r *textReader) readGoroutineDump(text string) (*snapshot.Snapshot, error) {
	dump := &dumpReader{textReader: r, ids: map[string]bool{}, leaked: r.newBuilder(0)}
	last := ""
	for line := range strings.Lines(text) {
		if last = line; strings.TrimSpace(line) == "" {
			continue
		}
		if err := dump.readLine(strings.TrimSpace(line)); err != nil {
			return nil, err
		}
	}
	isCut := dump.isCut(last)
	if isCut {
		dump.reason = "" // part of a stack would be a group of its own
	}
	if err := dump.endGoroutine(); err != nil {
		return nil, err
	}
	if len(r.groups) == 0 {
		return nil, bounds.ErrCut
	}
	s := &snapshot.Snapshot{Goroutines: r.groups, LeakedGoroutines: dump.leaked.groups, Incomplete: isCut}
	if isCut {
		s.Notes = cutNote("The goroutine dump seems cut short, so its counts may be low. " +
			"Go stops debug=2 at 64 MiB: save /debug/pprof/goroutine without it.")
	}
	return s, nil
}

// isCut reports whether the last line stops inside a goroutine. A dump has no
// end mark, so a cut between two lines can go unseen.
func (r *dumpReader) isCut(last string) bool {
	if r.reason == "" {
		return strings.HasPrefix(last, "goroutine") && !strings.HasSuffix(last, "\n")
	}
	_, _, isPosition := parseDumpPosition(strings.TrimSpace(last))
	return r.call != "" || len(r.stack) == 0 || !strings.HasSuffix(last, "\n") && !isPosition
}

func (r *dumpReader) readLine(line string) (err error) {
	if strings.HasPrefix(line, "goroutine ") {
		if header := goroutineHeader.FindStringSubmatch(line); header != nil {
			return r.startGoroutine(header[1], header[2])
		}
	}
	if r.reason == "" {
		return nil
	}
	if strings.HasPrefix(line, "created by ") {
		return r.endGoroutine()
	}
	if file, number, ok := parseDumpPosition(line); ok && r.call != "" {
		r.stack, err = r.push(r.stack, snapshot.Frame{Function: r.call, File: file, Line: number})
		r.call = ""
	} else if open := strings.LastIndexByte(line, '('); open > 0 && strings.HasSuffix(line, ")") {
		r.call = line[:open]
	}
	return err
}

func parseDumpPosition(line string) (file string, number int, ok bool) {
	line, _, _ = strings.Cut(line, " +0x")
	line, _, _ = strings.Cut(line, " fp=0x")
	return parsePosition(line)
}

func (r *dumpReader) startGoroutine(id, reason string) error {
	if err := r.endGoroutine(); err != nil {
		return err
	}
	if id == "0" { // a thread's own stack, in a SIGQUIT dump
		return nil
	}
	if r.ids[id] {
		return bounds.ErrJoined
	}
	r.ids[id] = true
	r.reason, r.stack, r.call = cmp.Or(reason, "unknown"), nil, ""
	return nil
}

func (r *dumpReader) endGoroutine() error {
	reason := r.reason
	if r.reason = ""; reason == "" {
		return nil
	}
	state := waitstate.OfReason(reason)
	if strings.HasPrefix(reason, "semacquire") {
		state = stateOfStack(r.stack)
	}
	if err := r.addGoroutines(r.stack, 1, state); err != nil || !strings.Contains(reason, "(leaked)") {
		return err
	}
	return r.leaked.addGoroutines(r.stack, 1, state)
}
