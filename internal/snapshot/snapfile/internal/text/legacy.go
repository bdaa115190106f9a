package text

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

// legacyCost is how many records one line or address counts as, for the memory
// and time that google/pprof's text parsers spend on it.
const legacyCost = 2

// readLegacy reads the text profiles of gperftools, tcmalloc and Java's heapz.
func (r *reader) readLegacy(text string) error {
	if err := r.limits.Records(legacyCost * (strings.Count(text, "\n") + strings.Count(text, "0x"))); err != nil {
		return err
	}
	first, body, _ := strings.Cut(text, "\n")
	if strings.Contains(body, "heap profile:") || strings.Contains(body, "--- heapz 1 ---") {
		return bounds.ErrJoined
	}
	if err := checkLegacyWhole(first, body); err != nil {
		return err
	}
	p, err := pprof.ParseData([]byte(strings.TrimSpace(text) + "\n"))
	if err != nil {
		// The library's message can quote a whole line of the file.
		return bounds.ErrMalformed
	}
	r.Kind, r.Legacy = Legacy, p
	return nil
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
func (r *reader) readSymbolized(text string) error {
	symbols := map[uint64]string{}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "heap_v2/") {
			return r.readJemalloc(text, symbols)
		}
		if strings.HasPrefix(strings.TrimSpace(line), "heap profile:") {
			return r.readLegacy(text)
		}
		text = text[len(line):]
		field, name := cutField(line)
		if binary, ok := strings.CutPrefix(strings.TrimSpace(line), "binary="); ok {
			r.Executable = binary
		} else if address, err := strconv.ParseUint(field, 0, 64); err == nil {
			symbols[address] = symbolAddress.ReplaceAllString(name, "")
		}
		if err := cmp.Or(r.limits.Records(len(symbols)), r.limits.Name(name, "")); err != nil {
			return err
		}
	}
	return errors.New("this is a table of symbols with no heap profile after it; append the profile to it with cat")
}

var jemallocCounts = regexp.MustCompile(`^t\*: *(\d+): *(\d+) *\[ *(\d+): *(\d+) *\]`)

// readJemalloc reads heap_v2: each stack is a line "@ addresses", and then
// its counts for all threads ("t*") and for each. The first counts are totals.
func (r *reader) readJemalloc(text string, symbols map[uint64]string) error {
	first, body, _ := strings.Cut(text, "\n")
	period := parseNumbers([]string{strings.TrimPrefix(strings.TrimSpace(first), "heap_v2/")})[0]
	if strings.Contains(body, "heap_v2/") {
		return bounds.ErrJoined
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
		stack, err := r.ofAddresses(addresses, symbols)
		if err == nil {
			err = r.add(unsampled(r.withoutAllocator(stack), numbers, period))
		}
		if err != nil {
			return err
		}
	}
	// Each line is rounded by itself, so the totals only nearly add up.
	if total < 0 || !whole && sum < total-total/100 {
		return bounds.ErrCut
	}
	r.Kind, r.PeriodBytes = Heap, period
	firstMapping, _, _ := strings.Cut(strings.TrimSpace(maps), "\n")
	if slash := strings.IndexByte(firstMapping, '/'); slash >= 0 {
		r.Executable = cmp.Or(r.Executable, strings.TrimSpace(firstMapping[slash:]))
	}
	return nil
}

var allocatorEntries = []string{"malloc", "calloc", "realloc", "mallocx", "rallocx", "memalign", "posix_memalign", "aligned_alloc", "valloc"}

// withoutAllocator drops jemalloc's own frames, which start every stack.
func (r *reader) withoutAllocator(stack Stack) Stack {
	for i := len(stack) - 2; i >= 0; i-- {
		name := strings.TrimPrefix(strings.TrimPrefix(r.Frames[stack[i]].Function, "_rjem_"), "je_")
		if slices.Contains(allocatorEntries, name) || strings.HasPrefix(name, "operator new") {
			return stack[i+1:]
		}
	}
	return stack
}
