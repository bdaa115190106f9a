package profile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// A textFormat is known by a line that starts it.
type textFormat struct {
	// marker is in the header, and is much quicker to look for.
	marker string
	header *regexp.Regexp
	read   func(d *Decoder, text string) (*Snapshot, error)
}

// textFormats are tried in order on each line.
var textFormats = []textFormat{
	{"heap profile:", goHeapHeader, (*Decoder).readGoHeap},
	{"heap profile:", regexp.MustCompile(`heap profile: *\d+: *\d+ *\[.*@ *\w+.*$`), (*Decoder).readLegacy},
	{"--- heapz", regexp.MustCompile(`--- heapz 1 ---$`), (*Decoder).readLegacy},
	{"heap_v2/", regexp.MustCompile(`heap_v2/\d+$`), (*Decoder).readJemalloc},
	{"--- symbol", regexp.MustCompile(`--- symbol$`), (*Decoder).readSymbolized},
	{" profile: total", countHeader, (*Decoder).readGoroutineCounts},
	{"goroutine ", goroutineHeader, (*Decoder).readGoroutineDump},
	{"--- ", regexp.MustCompile(`--- (contention|mutex|contentionz 1 ---):?$`), refuse("a block or mutex (contention) profile")},
	{"--- threadz", regexp.MustCompile(`--- threadz \d+ ---$`), refuse("a thread profile")},
}

func refuse(what string) func(*Decoder, string) (*Snapshot, error) {
	return func(*Decoder, string) (*Snapshot, error) { return nil, wrongProfile(what) }
}

// maxHeaderLine is far above any header, with a log's prefix before it.
const maxHeaderLine = 1024

// readText finds a text profile in data, whatever comes before it.
func (d *Decoder) readText(data []byte) (*Snapshot, error) {
	data, wide := decodeUTF16(data)
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if isMangled(data, wide) {
		return nil, errors.New("this binary profile was saved as text, as PowerShell's > does, and cannot be repaired; " +
			"save it again with curl.exe -o FILE URL or Invoke-WebRequest -OutFile FILE URL")
	}
	// A record takes a line, and a frame at most two.
	if err := d.limits.checkTotalFrames(bytes.Count(data, []byte("\n"))); err != nil {
		return nil, err
	}
	text := plainText(data)
	offset := 0
	for line := range strings.Lines(text) {
		if format, start := findHeader(line); format != nil {
			return format.read(d, stripPrefix(text[offset:], line[:start]))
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

// decodeUTF16 knows UTF-16 by its byte order mark, or by the zero bytes of its
// first ASCII letters.
func decodeUTF16(data []byte) (decoded []byte, wide bool) {
	if len(data) < 4 {
		return data, false
	}
	var order unicode.Endianness
	switch {
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0 && data[2] != 0 && data[3] == 0:
		order = unicode.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0 && data[2] == 0 && data[3] != 0:
		order = unicode.BigEndian
	default:
		return data, false
	}
	decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
	if err != nil {
		return data, false
	}
	return decoded, true
}

// isMangled recognises gzip's first bytes with the second one re-encoded, and
// any binary data that was widened.
func isMangled(data []byte, wide bool) bool {
	head := data[:min(len(data), 5)]
	return bytes.HasPrefix(head, []byte{0x1f}) && bytes.IndexByte(head, 8) > 1 || wide && isBinary(data)
}

// plainText undoes what editors, browsers and terminals do to text.
func plainText(data []byte) string {
	var out strings.Builder
	out.Grow(len(data))
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '\r':
			if i+1 == len(data) || data[i+1] != '\n' && data[i+1] != '\r' {
				out.WriteByte('\n')
			}
		case b == 0xc2 && i+1 < len(data) && data[i+1] == 0xa0: // a no-break space
			out.WriteByte(' ')
			i++
		case b == 0x1b && i+1 < len(data) && data[i+1] == '[': // a colour, up to its final letter
			for i += 2; i < len(data) && data[i] >= ' ' && data[i] < '@'; {
				i++
			}
		case b != 0x1a: // DOS's end of file
			out.WriteByte(b)
		}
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
		what = "but an execution trace; " + takeHeap
	case strings.HasPrefix(head, "go1.") && has(" heap dump"):
		what = "but a debug.WriteHeapDump file; use leakhunt capture --pid, or a core file from gcore"
	case head[0] == '{':
		what = "but JSON; give a heap profile, or the whole capture folder"
	}
	return fmt.Errorf("%w %s", ErrNotProfile, what)
}
