package snapfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

// Go's debug=1 profiles are a header, then records: a line of numbers and
// addresses, followed by a comment for each frame that is not the runtime's.
var (
	goHeapHeader = regexp.MustCompile(`heap profile: *(\d+): *(\d+) *\[ *(\d+): *(\d+) *\] *@ *heap/(\d+)$`)
	goHeapRecord = regexp.MustCompile(`^(\d+): *(\d+) *\[ *(\d+): *(\d+) *\] *$`)
	countHeader  = regexp.MustCompile(`([a-z][\w./-]*) profile: total (\d+)$`)
	countRecord  = regexp.MustCompile(`^(\d+) *$`)
)

// A textRecord is one sample of a debug=1 profile.
type textRecord struct {
	numbers   []int64
	addresses string
	frames    []hashedFrame
}

// eachRecord calls add for every record whose numbers match pattern, and skips
// foreign lines: the caller checks the header's totals instead.
func (r *textReader) eachRecord(body string, header, pattern *regexp.Regexp, add func(*textRecord) error) error {
	var record textRecord
	flush := func() error {
		if record.numbers == nil {
			return nil
		}
		if len(record.frames) == 0 {
			var err error
			if record.frames, err = r.ofAddresses(record.addresses); err != nil {
				return err
			}
		}
		return add(&record)
	}
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		head, addresses, hasStack := strings.Cut(line, "@")
		var err error
		if comment, ok := strings.CutPrefix(line, "#"); ok {
			if frame, ok := parseFrameComment(comment); ok {
				record.frames, err = r.push(record.frames, frame)
			}
		} else if strings.Contains(head, " profile:") && header.MatchString(line) {
			err = bounds.ErrJoined
		} else if hasStack && len(head) < maxHeaderLine {
			if match := pattern.FindStringSubmatch(head); match != nil {
				err = flush()
				record = textRecord{parseNumbers(match[1:]), addresses, nil}
			}
		}
		if err != nil {
			return err
		}
	}
	return flush()
}

// parseNumbers takes runs of digits. One that overflows becomes the largest
// number, which the builder refuses.
func parseNumbers(texts []string) []int64 {
	numbers := make([]int64, len(texts))
	for i, text := range texts {
		numbers[i], _ = strconv.ParseInt(text, 10, 64)
	}
	return numbers
}

// parseFrameComment parses "0x4a5b6c  main.f+0x2c  /src/main.go:12". Names and
// paths may hold spaces, and the tabs between them may have become spaces.
func parseFrameComment(comment string) (snapshot.Frame, bool) {
	address, rest := cutField(comment)
	if !strings.HasPrefix(address, "0x") {
		return snapshot.Frame{}, false
	}
	function, rest, ok := strings.Cut(rest, "+0x")
	if !ok {
		return snapshot.Frame{Function: address}, true
	}
	_, position := cutField(rest)
	file, line, _ := parsePosition(position)
	return snapshot.Frame{Function: function, File: file, Line: line}, true
}

func cutField(text string) (field, rest string) {
	text = strings.TrimSpace(text)
	if i := strings.IndexAny(text, " \t"); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}

func parsePosition(text string) (file string, line int, ok bool) {
	colon := strings.LastIndexByte(text, ':')
	line, err := strconv.Atoi(text[colon+1:])
	if colon < 0 || err != nil {
		return "", 0, false
	}
	return text[:colon], line, true
}

func (r *textReader) readGoHeap(text string) (*snapshot.Snapshot, error) {
	first, body, _ := strings.Cut(text, "\n")
	header := parseNumbers(goHeapHeader.FindStringSubmatch(strings.TrimSpace(first))[1:])
	totalBytes, totalAllocated := header[1], header[3]
	period := header[4] / 2 // Go writes twice its period
	var bytes, allocated int64
	err := r.eachRecord(body, goHeapHeader, goHeapRecord, func(record *textRecord) error {
		bytes, allocated = bytes+record.numbers[1], allocated+record.numbers[3]
		return r.addSite(record.frames, unsampled(record.numbers, period))
	})
	if err != nil {
		return nil, err
	}
	if bytes != totalBytes {
		return nil, errTotal(bytes, totalBytes, "sampled bytes")
	}
	s := r.heapSnapshot(period)
	_, trailer, whole := strings.Cut(body, "runtime.MemStats")
	s.Memory = parseMemStats(trailer)
	// Records come largest first, so only freed memory can be missing.
	if !whole && allocated != totalAllocated {
		forgetAllocated(s.Heap)
		s.Notes = cutNote("The profile's end is missing, but all of its memory in use is accounted for.")
	}
	return s, nil
}

func cutNote(message string) []snapshot.Note { return []snapshot.Note{{Code: "cut", Message: message}} }

func errTotal(found, promised int64, what string) error {
	return fmt.Errorf("the profile is cut short or edited: it lists %d of the %d %s in its total; save or copy it again", found, promised, what)
}

// parseMemStats reads lines such as "# Sys = 123" and "# Stack = inuse / sys".
func parseMemStats(trailer string) snapshot.Memory {
	var m snapshot.Memory
	fields := map[string]*int64{
		"HeapAlloc": &m.HeapAllocBytes, "HeapSys": &m.HeapSysBytes, "HeapReleased": &m.HeapReleasedBytes,
		"Stack": &m.StackBytes, "Sys": &m.SysBytes, "TotalAlloc": &m.TotalAllocBytes,
	}
	for line := range strings.Lines(trailer) {
		name, value, _ := strings.Cut(line, "=")
		name = strings.Trim(name, "# \t")
		if name == "NextGC" {
			return m
		}
		if field := fields[name]; field != nil {
			value, _ = cutField(value)
			if n, err := strconv.ParseInt(value, 10, 64); err == nil && n > 0 && n < bounds.MaxTotal {
				*field = n
			}
		}
	}
	// NextGC follows all of the fields, so without it a number may be cut.
	return snapshot.Memory{}
}

func (r *textReader) readGoroutineCounts(text string) (*snapshot.Snapshot, error) {
	first, body, _ := strings.Cut(text, "\n")
	header := countHeader.FindStringSubmatch(strings.TrimSpace(first))
	kind, total := header[1], parseNumbers(header[2:])[0]
	if kind != "goroutine" && kind != columnLeaked {
		return nil, bounds.WrongProfile(fmt.Sprintf("a %.80q profile", kind))
	}
	var count int64
	err := r.eachRecord(body, countHeader, countRecord, func(record *textRecord) error {
		count += record.numbers[0]
		return r.addGoroutines(record.frames, record.numbers[0], stateOfStack(record.frames))
	})
	if err != nil {
		return nil, err
	}
	if count != total {
		return nil, errTotal(count, total, "goroutines")
	}
	return r.goroutineSnapshot(kind == columnLeaked), nil
}
