package snapfile

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/saved"
)

// A textFormat is known by a line that starts it.
type textFormat struct {
	// marker is in the header, and is much quicker to look for.
	marker string
	header *regexp.Regexp
	read   func(r *textReader, text string) (*snapshot.Snapshot, error)
}

// textFormats are tried in order on each line.
var textFormats = []textFormat{
	{"heap profile:", goHeapHeader, (*textReader).readGoHeap},
	{"heap profile:", regexp.MustCompile(`heap profile: *\d+: *\d+ *\[.*@ *\w+.*$`), (*textReader).readLegacy},
	{"--- heapz", regexp.MustCompile(`--- heapz 1 ---$`), (*textReader).readLegacy},
	{"heap_v2/", regexp.MustCompile(`heap_v2/\d+$`), (*textReader).readJemalloc},
	{"--- symbol", regexp.MustCompile(`--- symbol$`), (*textReader).readSymbolized},
	{" profile: total", countHeader, (*textReader).readGoroutineCounts},
	{"goroutine ", goroutineHeader, (*textReader).readGoroutineDump},
	{"class name", classesHeader, (*textReader).readClasses},
	{"--- ", regexp.MustCompile(`--- (contention|mutex|contentionz 1 ---):?$`), refuse("a block or mutex (contention) profile")},
	{"--- threadz", regexp.MustCompile(`--- threadz \d+ ---$`), refuse("a thread profile")},
}

func refuse(what string) func(*textReader, string) (*snapshot.Snapshot, error) {
	return func(*textReader, string) (*snapshot.Snapshot, error) { return nil, bounds.WrongProfile(what) }
}

// maxHeaderLine is far above any header, with a log's prefix before it.
const maxHeaderLine = 1024

// readText finds a profile in text, whatever comes before it.
func (d *Decoder) readText(data []byte) (*snapshot.Snapshot, error) {
	text, err := saved.Text(data)
	if err != nil {
		return nil, err
	}
	// A record takes a line, and a frame at most two.
	if err := d.limits.TotalFrames(strings.Count(text, "\n")); err != nil {
		return nil, err
	}
	offset := 0
	for line := range strings.Lines(text) {
		if format, start := findHeader(line); format != nil {
			r := &textReader{builder: d.newBuilder(0), before: text[:offset], distinct: map[snapshot.Frame]hashedFrame{}}
			return format.read(r, stripPrefix(text[offset:], line[:start]))
		}
		offset += len(line)
	}
	return nil, explainUnknown(text)
}

func findHeader(line string) (format *textFormat, start int) {
	if len(line) < len("heap_v2/1") || len(line) > maxHeaderLine {
		return nil, 0
	}
	line = strings.TrimRight(line, " \t\n")
	for i := range textFormats {
		if f := &textFormats[i]; strings.Contains(line, f.marker) {
			if at := f.header.FindStringIndex(line); at != nil {
				return f, at[0]
			}
		}
	}
	return nil, 0
}

var digits = regexp.MustCompile(`\d+`)

// stripPrefix removes what a log or a quotation put before the header from
// every line that has it, with any digits, as in a timestamp.
func stripPrefix(text, prefix string) string {
	text = text[len(prefix):]
	pattern := digits.ReplaceAllLiteralString(regexp.QuoteMeta(strings.TrimSpace(prefix)), `\d+`)
	prefixed, err := regexp.Compile(`^\s*` + pattern)
	if pattern == "" || err != nil {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for line := range strings.Lines(text) {
		if at := prefixed.FindStringIndex(line); at != nil && out.Len() > 0 {
			line = line[at[1]:]
		}
		out.WriteString(line)
	}
	return out.String()
}

// explainUnknown names what people save by mistake. It quotes none of it, since
// it may hold secrets.
func explainUnknown(text string) error {
	text = strings.TrimSpace(text)
	head := strings.ToLower(text[:min(len(text), 2048)])
	has := func(s string) bool { return strings.Contains(head, s) }
	what := "that leakhunt knows; give a heap or goroutine profile, such as /debug/pprof/heap?gc=1"
	switch {
	case text == "":
		what = "but an empty file; check that the download worked (curl -f), and save it again"
	case has("statuscode") && has("statusdescription"):
		what = "but PowerShell's summary of a reply; save it with Invoke-WebRequest -OutFile FILE URL"
	case has("<html"), has("<!doctype html"), has("<body"), head[0] == '<' && has("</a>"):
		what = "but an HTML page, perhaps a login or index page; save /debug/pprof/heap?gc=1 itself, with any credentials that it needs"
	case has("404 page not found"), has("unknown profile"):
		what = "but a server's \"not found\" reply; check the URL, and that the program imports net/http/pprof"
	case has("flat%") && has("cum%"):
		what = "but a report printed by pprof; give the profile that it was made from"
	case has(`"node_fields"`), has(`"callframe"`):
		what = "in pprof's format but V8's JSON; take one with Node's pprof package"
	case strings.HasPrefix(head, "go 1.") && has(" trace"):
		what = "but an execution trace; " + bounds.TakeHeap
	case strings.HasPrefix(head, "go1.") && has(" heap dump"):
		what = "but a debug.WriteHeapDump file; use leakhunt capture --pid, or a core file from gcore"
	case has("full thread dump"):
		what = "but a Java thread dump; take a heap dump with: jcmd PID GC.heap_dump FILE"
	case strings.Count(head, "\x00") == len(head)/2 && len(head) > 1:
		what = "in UTF-8, and has no byte order mark to name another encoding; save it as UTF-8"
	case head[0] == '{':
		what = "but JSON; give a heap profile, or the whole capture folder"
	}
	return fmt.Errorf("%w %s", bounds.ErrNotProfile, what)
}
