package profile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Go's debug=1 profiles are a header, then records: a line of numbers and
// addresses, followed by a comment for each frame that is not the runtime's.
var (
	goHeapHeader = regexp.MustCompile(`heap profile: *(\d+): *(\d+) *\[ *(\d+): *(\d+) *\] *@ *heap/(\d+)$`)
	goHeapRecord = regexp.MustCompile(`^(\d+): *(\d+) *\[ *(\d+): *(\d+) *\] *$`)
	countHeader  = regexp.MustCompile(`([a-z][\w./-]*) profile: total (\d+)$`)
	countRecord  = regexp.MustCompile(`^(\d+) *$`)
)

const heapEndMissing = "The profile's end is missing, but all of its memory in use is accounted for."

// A textRecord is one sample of a debug=1 profile.
type textRecord struct {
	numbers   []int64
	addresses string
	frames    []hashedFrame
}

// eachRecord calls add for every record whose numbers match pattern, and skips
// foreign lines: the caller checks the header's totals instead.
func (d *Decoder) eachRecord(body string, header, pattern *regexp.Regexp, add func(*textRecord) error) error {
	var record textRecord
	frames := textFrames{Decoder: d}
	flush := func() error {
		if record.numbers == nil {
			return nil
		}
		if len(record.frames) == 0 {
			var err error
			if record.frames, err = frames.ofAddresses(record.addresses, nil); err != nil {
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
				record.frames, err = frames.push(record.frames, frame)
			}
		} else if strings.Contains(head, " profile:") && header.MatchString(line) {
			err = errJoined
		} else if hasStack && len(head) < maxHeaderLine {
			if match := pattern.FindStringSubmatch(head); match != nil {
				err = flush()
				record = textRecord{parseNumbers(match[1:]), addresses, record.frames[:0]}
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
func parseFrameComment(comment string) (Frame, bool) {
	address, rest := cutField(comment)
	if !strings.HasPrefix(address, "0x") {
		return Frame{}, false
	}
	function, rest, ok := strings.Cut(rest, "+0x")
	if !ok {
		return Frame{Function: address}, true
	}
	_, position := cutField(rest)
	file, line, _ := parsePosition(position)
	return Frame{function, file, line}, true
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

func (d *Decoder) readGoHeap(text string) (*Snapshot, error) {
	first, body, _ := strings.Cut(text, "\n")
	header := parseNumbers(goHeapHeader.FindStringSubmatch(strings.TrimSpace(first))[1:])
	totalBytes, totalAllocated := header[1], header[3]
	period := header[4] / 2 // Go writes twice its period
	b := d.newBuilder(0)
	var bytes, allocated int64
	err := d.eachRecord(body, goHeapHeader, goHeapRecord, func(r *textRecord) error {
		var site Site
		site.Objects, site.Bytes = unsample(r.numbers[0], r.numbers[1], period)
		_, site.AllocatedBytes = unsample(r.numbers[2], r.numbers[3], period)
		bytes, allocated = bytes+r.numbers[1], allocated+r.numbers[3]
		return b.addSite(r.frames, site)
	})
	if err != nil {
		return nil, err
	}
	s := b.heapSnapshot(period)
	_, trailer, whole := strings.Cut(body, "runtime.MemStats")
	if bytes != totalBytes {
		return nil, errTotal(bytes, totalBytes, "sampled bytes")
	}
	if !whole && allocated != totalAllocated {
		// Records come largest first, so only freed memory is missing. A part of
		// its total would look like a restart.
		for i := range s.Heap.Sites {
			s.Heap.Sites[i].AllocatedBytes = 0
		}
		s.Notes = append(s.Notes, Note{"cut", heapEndMissing})
	}
	s.Memory = parseMemStats(trailer)
	return s, nil
}

func errTotal(found, promised int64, what string) error {
	return fmt.Errorf("the profile is cut short or edited: it lists %d of the %d %s in its header; save or copy it again", found, promised, what)
}

// parseMemStats reads lines such as "# Sys = 123" and "# Stack = inuse / sys".
func parseMemStats(trailer string) Memory {
	var m Memory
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
			if n, err := strconv.ParseInt(value, 10, 64); err == nil && n > 0 && n < maxTotal {
				*field = n
			}
		}
	}
	// NextGC follows all of the fields, so without it a number may be cut.
	return Memory{}
}

func (d *Decoder) readGoroutineCounts(text string) (*Snapshot, error) {
	first, body, _ := strings.Cut(text, "\n")
	header := countHeader.FindStringSubmatch(strings.TrimSpace(first))
	kind, total := header[1], parseNumbers(header[2:])[0]
	if kind != "goroutine" && kind != columnLeaked {
		return nil, wrongProfile(fmt.Sprintf("a %.80q profile", kind))
	}
	b := d.newBuilder(0)
	var count int64
	err := d.eachRecord(body, countHeader, countRecord, func(r *textRecord) error {
		count += r.numbers[0]
		return b.addGoroutines(r.frames, r.numbers[0], stateOfFrames(r.frames))
	})
	if err != nil {
		return nil, err
	}
	if count != total {
		return nil, errTotal(count, total, "goroutines")
	}
	return b.goroutineSnapshot(kind == columnLeaked), nil
}

// textFrames interns the frames of a text profile, within the limits.
type textFrames struct {
	*Decoder
	seen map[Frame]hashedFrame
}

func (t *textFrames) push(stack []hashedFrame, f Frame) ([]hashedFrame, error) {
	frame, ok := t.seen[f]
	if !ok {
		if err := cmp.Or(t.limits.checkDistinctFrames(len(t.seen)), t.limits.checkName(f.Function, f.File)); err != nil {
			return nil, err
		}
		if t.seen == nil {
			t.seen = map[Frame]hashedFrame{}
		}
		frame = t.table.frame(f)
		t.seen[f] = frame
	}
	return append(stack, frame), t.limits.checkDepth(len(stack) + 1)
}

// ofAddresses makes frames of return addresses. Like pprof, it steps back into
// the call instruction. symbols may list inlined calls, outermost first.
func (t *textFrames) ofAddresses(list string, symbols map[uint64]string) (stack []hashedFrame, err error) {
	for field := range strings.FieldsSeq(list) {
		address, parseErr := strconv.ParseUint(field, 0, 64)
		if parseErr != nil {
			return nil, errMalformed
		}
		names := cmp.Or(symbols[address-1], symbols[address], addressName(address-1))
		leaf := len(stack)
		for name := range strings.SplitSeq(strings.ReplaceAll(names, "operator--", "operator\x00"), "--") {
			if stack, err = t.push(stack, Frame{Function: strings.ReplaceAll(name, "\x00", "--")}); err != nil {
				return nil, err
			}
		}
		slices.Reverse(stack[leaf:])
	}
	return stack, nil
}
