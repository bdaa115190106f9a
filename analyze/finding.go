package analyze

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
)

// A finding is a suspect in the making.
type finding struct {
	kind  Kind
	trend trend
	bytes series
	// holder is empty when only allocation stacks are known.
	holder                  string
	path, holds, sharedWith []string
	retainedBytes           *int64
	sites                   []profile.Site
	evidence                []string
	// advice replaces the kind's usual advice.
	advice string
	// atMost caps the confidence, and atLeast is what structure proves even
	// without a trend.
	atMost, atLeast Confidence
	// nativeBytes is the part of the growth that lies off the heap.
	nativeBytes int64
	// filling is set when bytes counts the used part of memory that did not grow.
	filling bool
}

// specific reports whether a kind says why the memory stays.
func (k Kind) specific() bool {
	return k == UnboundedChannel || k == RetainedListener || k == UncommittedBytes || k == GoroutineLeak
}

func (c Confidence) rank() int { return slices.Index([]Confidence{Low, Medium, High}, c) }

func (f *finding) note(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(f.evidence, line) {
		f.evidence = append(f.evidence, line)
	}
}

// absorb makes another finding's memory part of this one.
func (f *finding) absorb(other *finding) {
	f.bytes = f.bytes.plus(other.bytes)
	f.sites = append(f.sites, other.sites...)
	f.nativeBytes += other.nativeBytes
	// A small, regular companion must not vouch for a large, doubtful curve.
	if other.trend.grade > f.trend.grade && 4*other.bytes.rise() >= f.bytes.rise() {
		f.trend = other.trend
	}
}

// doubt makes a finding doubtful because the process as a whole did not grow.
func (f *finding) doubt() {
	f.atMost = Low
	f.note("about as much was freed elsewhere, so it may only be taking that memory's place")
}

func byGrowth(a, b *finding) int {
	return cmp.Or(cmp.Compare(b.bytes.rise(), a.bytes.rise()), cmp.Compare(b.bytes.last(), a.bytes.last()),
		cmp.Compare(a.name(), b.name()))
}

// name is the holder or, without one, the allocating function.
func (f *finding) name() string {
	switch {
	case f.holder != "":
		return f.holder
	case len(f.sites) > 0:
		return leafFunction(slices.MaxFunc(f.sites, func(a, b profile.Site) int { return cmp.Compare(a.Bytes, b.Bytes) }).Stack)
	}
	return string(f.kind)
}

const (
	// Growth under this is real in a graph, but too little to be sure about.
	sureBytes = 1 << 20
	// Growth under this share of the largest suspect's is usually that leak's
	// bookkeeping, and not what the user is looking for.
	minorShare = 0.05
	// More than these is a list to search, not an answer.
	mostSuspects = 10
	mostSites    = 5
)

func (f *finding) confidence() Confidence {
	c := Low
	switch g := f.trend.grade; {
	case g == steady && f.bytes.rise() >= sureBytes:
		c = High
	case g >= rising, g == brief && f.kind.specific() && f.bytes.rise() >= sureBytes:
		c = Medium
	}
	if f.atMost != "" && c.rank() > f.atMost.rank() {
		c = f.atMost
	}
	if f.atLeast.rank() > c.rank() {
		c = f.atLeast
	}
	return c
}

// suspects turns findings into the report's list, most important first.
func suspects(w *window, findings []*finding, options Options) []Suspect {
	var totalBytes, largestRise int64
	out := []Suspect{}
	slices.SortFunc(findings, byGrowth)
	for _, f := range findings {
		totalBytes += f.nativeBytes
		s := f.suspect(w)
		s.Ignored = ignored(&s, options.Ignore)
		switch {
		case s.Confidence == Low || s.Ignored:
		case float64(f.bytes.rise()) < minorShare*float64(largestRise):
			s.Confidence = Low
			s.Evidence = append(s.Evidence, "it is small beside the main suspect, and may be a part of it")
		default:
			largestRise = max(largestRise, f.bytes.rise())
		}
		out = append(out, s)
	}
	totalBytes += w.heap.last() + w.last().Memory.StackBytes
	for i := range out {
		if totalBytes > 0 && !w.delta() {
			out[i].Share = min(1, float64(out[i].Bytes)/float64(totalBytes))
		}
	}
	slices.SortStableFunc(out, func(a, b Suspect) int { return cmp.Compare(b.standing(), a.standing()) })
	return out[:min(len(out), mostSuspects)]
}

// standing orders suspects: those that make the verdict, the doubtful, the ignored.
func (s *Suspect) standing() int {
	switch {
	case s.Ignored:
		return 0
	case s.Confidence == Low:
		return 1
	}
	return 2
}

func (s *Suspect) accused() bool { return !s.Ignored && s.Confidence != Low }

func (f *finding) suspect(w *window) Suspect {
	id := sha256.Sum256([]byte(f.name()))
	s := Suspect{
		ID: hex.EncodeToString(id[:4]), Kind: f.kind, Confidence: f.confidence(),
		Holder: f.holder, Path: append([]string{}, f.path...), Holds: f.holds, SharedWith: f.sharedWith,
		Bytes: f.bytes.last(), RetainedBytes: f.retainedBytes, SeriesBytes: f.bytes, GrowthBytes: f.bytes.rise(),
		Sites: topSites(f.sites, w.target), Evidence: append([]string{}, f.evidence...),
		Advice: cmp.Or(f.advice, adviceFor(f.kind, w.target)),
	}
	switch {
	case w.delta():
		s.GrowthBytes = s.Bytes
		if d := w.duration(); d > 0 {
			s.GrowthBytesPerSecond = int64(float64(s.Bytes) / d.Seconds())
		}
	case w.timed:
		s.GrowthBytesPerSecond = int64(w.curve(f.bytes).perSecond())
	}
	if w.size() > 1 && f.trend.remark != "" {
		s.Evidence = append(s.Evidence, fmt.Sprintf("%s -> %s; %s", units.Bytes(f.bytes.first()), units.Bytes(f.bytes.last()), f.trend.remark))
	}
	return s
}

// topSites sums equal stacks and returns the largest.
func topSites(sites []profile.Site, target profile.Target) []Site {
	var merged []profile.Site
	index := map[stackKey]int{}
	for _, site := range sites {
		key := keyOf(site.Stack)
		if i, ok := index[key]; ok {
			merged[i].Bytes += site.Bytes
			merged[i].Samples += site.Samples
		} else if site.Bytes > 0 {
			index[key], merged = len(merged), append(merged, site)
		}
	}
	slices.SortStableFunc(merged, func(a, b profile.Site) int { return cmp.Compare(b.Bytes, a.Bytes) })
	out := []Site{}
	for _, site := range merged[:min(len(merged), mostSites)] {
		own, stack := ownFrame(site.Stack, target), make([]Frame, len(site.Stack))
		for i, f := range site.Stack {
			stack[i] = Frame{Function: f.Function, File: f.File, Line: f.Line, Own: i == own}
		}
		out = append(out, Site{Bytes: site.Bytes, Samples: site.Samples, Stack: stack})
	}
	return out
}

// ignored reports whether a pattern names the suspect's id, its holder, or an
// allocating function of its largest site.
func ignored(s *Suspect, patterns []string) bool {
	names := []string{s.ID}
	if s.Holder != "" {
		names = append(names, s.Holder)
	}
	if len(s.Sites) > 0 {
		for i, f := range s.Sites[0].Stack {
			if i == 0 || f.Own {
				names = append(names, f.Function, symbol.Short(f.Function))
			}
		}
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		quoted := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
		re, err := regexp.Compile("^" + quoted + "$")
		return err == nil && slices.ContainsFunc(names, re.MatchString)
	})
}

// span writes a count that may have changed: "12 -> 214".
func span(s series) string {
	if s.rise() == 0 {
		return units.Count(s.last())
	}
	return units.Count(s.first()) + " -> " + units.Count(s.last())
}
