package snapfile

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

// legacyCost is how many records one line or address counts as, for the memory
// and time that google/pprof's text parsers spend on it.
const legacyCost = 2

// readLegacy reads the text profiles of gperftools, tcmalloc and Java's heapz.
func (r *textReader) readLegacy(text string) (*snapshot.Snapshot, error) {
	if err := r.limits.Records(legacyCost * (strings.Count(text, "\n") + strings.Count(text, "0x"))); err != nil {
		return nil, err
	}
	first, body, _ := strings.Cut(text, "\n")
	if strings.Contains(body, "heap profile:") || strings.Contains(body, "--- heapz 1 ---") {
		return nil, bounds.ErrJoined
	}
	if err := checkLegacyWhole(first, body); err != nil {
		return nil, err
	}
	p, err := pprof.ParseData([]byte(strings.TrimSpace(text) + "\n"))
	if err != nil {
		// The library's message can quote a whole line of the file.
		return nil, bounds.ErrMalformed
	}
	return r.fromPprof(p)
}

var (
	legacyBytes = regexp.MustCompile(`^(?:heap profile:)? *\d+: *(\d+) *\[`)
	javaSymbol  = regexp.MustCompile(`(?m)^\s*0x[0-9a-f]+\s+\S`)
)

// checkLegacyWhole notices a cut among the samples, which the library does not.
func checkLegacyWhole(first, body string) error {
	header := legacyBytes.FindStringSubmatch(first)
	if header == nil {
		if !javaSymbol.MatchString(body) {
			return bounds.ErrCut
		}
		return nil
	}
	if strings.Contains(body, "MAPPED_LIBRARIES:") || strings.Contains(body, "--- Memory map: ---") {
		return nil
	}
	var sum int64
	for line := range strings.Lines(body) {
		if record := legacyBytes.FindStringSubmatch(strings.TrimSpace(line)); record != nil {
			sum += parseNumbers(record[1:])[0]
		}
	}
	if total := parseNumbers(header[1:])[0]; sum < total {
		return errTotal(sum, total, "sampled bytes")
	}
	return nil
}

var symbolAddress = regexp.MustCompile(`<[0-9a-f]{8,16}>`)

// readSymbolized reads what jeprof --raw writes: a table of symbols, and then
// the profile.
func (r *textReader) readSymbolized(text string) (*snapshot.Snapshot, error) {
	r.symbols = map[uint64]string{}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "heap_v2/") {
			return r.readJemalloc(text)
		}
		if strings.HasPrefix(strings.TrimSpace(line), "heap profile:") {
			return r.readLegacy(text)
		}
		text = text[len(line):]
		field, name := cutField(line)
		if binary, ok := strings.CutPrefix(strings.TrimSpace(line), "binary="); ok {
			r.executable = binary
		} else if address, err := strconv.ParseUint(field, 0, 64); err == nil {
			r.symbols[address] = symbolAddress.ReplaceAllString(name, "")
		}
		if err := cmp.Or(r.limits.Records(len(r.symbols)), r.limits.Name(name, "")); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("this is a table of symbols with no heap profile after it; append the profile to it with cat")
}

var jemallocCounts = regexp.MustCompile(`^t\*: *(\d+): *(\d+) *\[ *(\d+): *(\d+) *\]`)

// readJemalloc reads heap_v2: each stack is a line "@ addresses", and then
// its counts for all threads ("t*") and for each. The first counts are totals.
func (r *textReader) readJemalloc(text string) (*snapshot.Snapshot, error) {
	first, body, _ := strings.Cut(text, "\n")
	period := parseNumbers([]string{strings.TrimPrefix(strings.TrimSpace(first), "heap_v2/")})[0]
	if strings.Contains(body, "heap_v2/") {
		return nil, bounds.ErrJoined
	}
	body, maps, whole := strings.Cut(body, "MAPPED_LIBRARIES:")
	addresses, total, sum := "", int64(-1), int64(0)
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		if list, ok := strings.CutPrefix(line, "@"); ok {
			addresses = list
		}
		match := jemallocCounts.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		numbers := parseNumbers(match[1:])
		if total < 0 {
			total = numbers[1]
			continue
		}
		sum += numbers[1]
		stack, err := r.ofAddresses(addresses)
		if err == nil {
			err = r.addSite(withoutAllocator(stack), unsampled(numbers, period))
		}
		if err != nil {
			return nil, err
		}
	}
	// Each line is rounded by itself, so the totals only nearly add up.
	if total < 0 || !whole && sum < total-total/100 {
		return nil, bounds.ErrCut
	}
	firstMapping, _, _ := strings.Cut(strings.TrimSpace(maps), "\n")
	if slash := strings.IndexByte(firstMapping, '/'); slash >= 0 {
		r.executable = cmp.Or(r.executable, strings.TrimSpace(firstMapping[slash:]))
	}
	s := r.heapSnapshot(period)
	s.Target.Program = strings.Clone(programName(r.executable))
	return s, nil
}

var allocatorEntries = []string{"malloc", "calloc", "realloc", "mallocx", "rallocx", "memalign", "posix_memalign", "aligned_alloc", "valloc"}

// withoutAllocator drops jemalloc's own frames, which start every stack.
func withoutAllocator(stack []hashedFrame) []hashedFrame {
	for i := len(stack) - 2; i >= 0; i-- {
		name := strings.TrimPrefix(strings.TrimPrefix(stack[i].frame.Function, "_rjem_"), "je_")
		if slices.Contains(allocatorEntries, name) || strings.HasPrefix(name, "operator new") {
			return stack[i+1:]
		}
	}
	return stack
}
