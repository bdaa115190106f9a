package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Comparison says what became of each suspect between two runs of a program. Its
// JSON form is a contract, as that of [Result] is.
type Comparison struct {
	Schema int `json:"schema"`
	// Summary is one sentence on the matches.
	Summary string `json:"summary,omitempty"`
	// Matches has the suspects of the first run in their order, then the new ones.
	Matches []Match `json:"matches,omitzero"`
	Before  *Result `json:"before"`
	After   *Result `json:"after"`
}

// A Match follows one suspect from the first run to the second.
type Match struct {
	Outcome Outcome `json:"outcome"`
	// Name is the holder or, without one, the allocating function. It may be empty.
	Name string `json:"name,omitempty"`
	Kind Kind   `json:"kind"`
	// Before and After are nil for a run in which it is no suspect.
	Before *SuspectRef `json:"before,omitempty"`
	After  *SuspectRef `json:"after,omitempty"`
	// FloorBytesPerSecond is the fastest that it could grow, unnoticed, in the run where it is no suspect.
	FloorBytesPerSecond int64 `json:"floor_bytes_per_second,omitempty"`
	// Reason explains the outcome, where the rates alone do not.
	Reason string `json:"reason,omitempty"`
	// Command is the suggested command that Reason ends with, if it does.
	Command string `json:"-"`
}

// A SuspectRef refers to one of a run's suspects.
type SuspectRef struct {
	ID                   string     `json:"id"`
	Confidence           Confidence `json:"confidence"`
	GrowthBytesPerSecond int64      `json:"growth_bytes_per_second,omitempty"`
}

// Outcome is what became of a suspect.
type Outcome string

// The outcomes.
const (
	// OutcomeGone means that the second run would have shown it at half its rate for the work done, and did not,
	// or that it now has a bound that was read.
	OutcomeGone   Outcome = "gone"
	OutcomeSlower Outcome = "slower"
	OutcomeSame   Outcome = "same"
	OutcomeFaster Outcome = "faster"
	OutcomeNew    Outcome = "new"
	// OutcomeUnknown means that the second run cannot tell. The match has a Reason.
	OutcomeUnknown Outcome = "unknown"
)

// Two rates count as the same if the lower is at least this share of the higher, since two runs
// never have quite the same load.
const sameRateShare = 0.75

// Compare judges two runs, each as [Analyze] does, and matches their suspects. The
// runs may be of different builds or replicas, and should have the same load.
func Compare(before, after []*snapshot.Snapshot, options Options) *Comparison {
	first, second := examineEach(before, options), examineEach(after, options)
	c := &Comparison{Schema: Schema, Matches: []Match{}, Before: first.result(), After: second.result()}
	olds, nows := first.programs(), second.programs()
	for _, earlier := range olds {
		later := nows[max(0, slices.IndexFunc(nows, earlier.isSameProgram))]
		if earlier.isSameProgram(later) {
			c.match(earlier, later)
			continue
		}
		for _, old := range earlier.suspects() {
			if !earlier.wasNoLeak(old) {
				c.Matches = append(c.Matches, Match{
					Outcome: OutcomeUnknown, Name: old.of.Name(), Kind: old.Kind, Before: old.ref(), Reason: "the captures are of different programs",
				})
			}
		}
	}
	for _, later := range nows {
		if !slices.ContainsFunc(olds, func(earlier side) bool { return earlier.isSameProgram(later) }) {
			c.introduce(side{judgement{Result: newResult()}}, later, later.suspects())
		}
	}
	c.Summary = c.summary()
	return c
}

// programs has the most important process of each program.
func (f family) programs() []side {
	var sides []side
	for _, p := range f.judged {
		if s := (side{p.judgement}); !slices.ContainsFunc(sides, s.isSameProgram) {
			sides = append(sides, s)
		}
	}
	return sides
}

// wasNoLeak is true of two kinds of old suspect, which are reported only if they are accused now: one whose
// bound was read, and a weak one beside a real leak. One whose bound is only expected is still followed.
func (r side) wasNoLeak(old *ranked) bool {
	return old.isSettled() || r.Verdict == Leak && !old.accused() && old.Bound == nil
}

// match follows the suspects of one program.
func (c *Comparison) match(earlier, later side) {
	partners, unmatched := pair(earlier.suspects(), later.suspects())
	for i, old := range earlier.suspects() {
		now := partners[i]
		isAccusedNow := now != nil && now.accused()
		switch {
		case earlier.wasNoLeak(old) && !isAccusedNow:
		case old.of.Descriptors != nil:
			c.Matches = append(c.Matches, matchDescriptors(earlier, later, old, now))
		case now == nil:
			heirs := slices.Concat(unmatched, quickened(earlier.suspects(), partners, old.GrowthBytesPerSecond/2))
			c.Matches = append(c.Matches, later.account(old, earlier, heirs))
		default:
			c.Matches = append(c.Matches, compareRates(old, now, later.workShare(earlier, old)))
		}
	}
	c.introduce(earlier, later, unmatched)
}

// introduce adds the suspects that only the later run has.
func (c *Comparison) introduce(earlier, later side, unmatched []*ranked) {
	for _, now := range unmatched {
		if now.accused() && now.of.Descriptors != nil {
			c.Matches = append(c.Matches, matchDescriptors(earlier, later, nil, now))
		} else if now.accused() {
			c.Matches = append(c.Matches, earlier.introduce(now))
		}
	}
}

// pair finds the same suspect in the second run for each of the first, or nil, and returns those of
// the second that are left. The surest test comes first, so that a weaker one cannot take a partner
// away.
func pair(before, after []*ranked) (partners, unmatched []*ranked) {
	partners, unmatched = make([]*ranked, len(before)), slices.Clone(after)
	for _, alike := range []func(a, b *ranked) bool{sameID, sameHolder, sameObjects, sameAllocator, sameTotal} {
		for i, old := range before {
			j := slices.IndexFunc(unmatched, func(now *ranked) bool { return alike(old, now) })
			if partners[i] == nil && j >= 0 {
				partners[i] = unmatched[j]
				unmatched = slices.Delete(unmatched, j, j+1)
			}
		}
	}
	return partners, unmatched
}

// quickened returns the partners whose rate has risen by at least byBytesPerSecond. The second run
// may have merged into one of them a leak that the first listed separately.
func quickened(before, partners []*ranked, byBytesPerSecond int64) []*ranked {
	var faster []*ranked
	for i, now := range partners {
		if now != nil && now.GrowthBytesPerSecond-before[i].GrowthBytesPerSecond >= byBytesPerSecond {
			faster = append(faster, now)
		}
	}
	return faster
}

func sameID(a, b *ranked) bool     { return a.ID == b.ID }
func sameHolder(a, b *ranked) bool { return a.Holder != "" && a.Holder == b.Holder }

// sameObjects matches memory that has two holders, where each run names a different one.
func sameObjects(a, b *ranked) bool {
	return slices.Contains(a.SharedWith, b.Holder) || slices.Contains(b.SharedWith, a.Holder) ||
		a.mainPart() != "" && a.mainPart() == b.mainPart()
}

// mainPart is the holder under which most of the growth lies, or "" without a graph.
// The suspect may be named after another, which better explains the growth.
func (s *ranked) mainPart() string {
	if len(s.of.Parts) == 0 {
		return ""
	}
	return slices.MaxFunc(s.of.Parts, func(a, b candidate.Part) int { return cmp.Compare(a.Bytes.Rise(), b.Bytes.Rise()) }).Holder
}

// sameAllocator matches by the allocating function, where one run could not name the holder. One
// function can feed several holders, so two that are both named do not match.
func sameAllocator(a, b *ranked) bool {
	named := func(s *ranked) bool { return s.Holder != "" && !s.of.Indirect && s.of.Facts.Goroutines == nil }
	return (!named(a) || !named(b)) && a.allocator() != "" && a.allocator() == b.allocator()
}

// sameTotal matches the native growth of two runs, unless both name a holder for it.
func sameTotal(a, b *ranked) bool {
	return a.of.Facts.Native && b.of.Facts.Native && (a.Holder == "" || b.Holder == "")
}

// allocator is the user's own function in the main allocation stack, or "".
func (s *Suspect) allocator() string {
	if len(s.Sites) == 0 {
		return ""
	}
	stack := s.Sites[0].Stack
	if i := slices.IndexFunc(stack, func(f Frame) bool { return f.Own }); i >= 0 {
		return stack[i].Function
	}
	return ""
}

func (s *ranked) ref() *SuspectRef {
	return &SuspectRef{ID: s.ID, Confidence: s.Confidence, GrowthBytesPerSecond: s.GrowthBytesPerSecond}
}

// interval returns the ends between which the rate lies, if it is known.
func (s *ranked) interval() (low, high int64, known bool) {
	if ends := s.GrowthIntervalBytesPerSecond; len(ends) == 2 {
		return ends[0], ends[1], true
	}
	return 0, 0, false
}

// compareRates sets the rates against the work done, of which the second run did workShare.
func compareRates(old, now *ranked, workShare float64) Match {
	m := Match{Outcome: OutcomeSame, Name: now.of.Name(), Kind: now.Kind, Before: old.ref(), After: now.ref()}
	if now.Holder == "" && old.Holder != "" {
		m.Name, m.Kind = old.Holder, old.Kind
	}
	if old.Holder != "" && old.Holder != m.Name {
		m.Reason = "the first capture calls it " + symbol.Short(old.Holder)
	}
	oldLow, oldHigh, oldKnown := old.interval()
	low, high, known := now.interval()
	oldRate, rate := float64(old.GrowthBytesPerSecond), float64(now.GrowthBytesPerSecond)
	switch {
	case old.isSettled():
		m.Outcome, m.Reason = OutcomeNew, "in the first capture it had a bound that kept it from being a leak"
	case now.isSettled():
		m.Outcome, m.Reason = OutcomeGone, "it now has a bound: "+filling(now.Suspect)+", and should stop there"
	case now.Bound != nil && !now.accused():
		m.Outcome, m.Reason = OutcomeUnknown, mayStop(now.Suspect)+"; capture again after that"
	case old.pile != nil && now.pile != nil:
		m.Reason = "it had gathered before each capture"
	case !oldKnown || !known:
		m.Outcome, m.Reason = OutcomeUnknown, "it is a suspect in both, but one capture gives no rate for it"
	case high < oldLow && rate < sameRateShare*oldRate:
		m.Outcome = OutcomeSlower
	case old.accused() && !now.accused():
		m.Outcome, m.Reason = OutcomeUnknown, "it still rises, but the second capture cannot tell that from a warm-up; capture for longer"
	case low > oldHigh && oldRate < sameRateShare*rate:
		m.Outcome = OutcomeFaster
	}
	perWork := rate / workShare / oldRate
	if m.Outcome == OutcomeSlower && workShare < 1 && perWork > 1/workError || m.Outcome == OutcomeFaster && workShare > 1 && perWork < workError {
		m.Outcome, m.Reason = OutcomeSame, "the rate changed only with the load: the second process did "+describeShare(workShare)
	}
	return m
}

func (c *Comparison) summary() string {
	var parts []string
	for _, outcome := range []struct {
		Outcome
		words string
	}{
		{OutcomeGone, "gone"}, {OutcomeSlower, "slower"}, {OutcomeSame, "the same"}, {OutcomeFaster, "faster"},
		{OutcomeNew, "new"}, {OutcomeUnknown, "that the second capture cannot judge"},
	} {
		others := func(m Match) bool { return m.Outcome != outcome.Outcome }
		switch n := len(slices.DeleteFunc(slices.Clone(c.Matches), others)); {
		case n == 0:
		case len(parts) > 0:
			parts = append(parts, fmt.Sprintf("%d %s", n, outcome.words))
		case n == 1:
			parts = append(parts, "1 suspect "+outcome.words)
		default:
			parts = append(parts, fmt.Sprintf("%d suspects %s", n, outcome.words))
		}
	}
	if len(parts) == 0 {
		return "the first capture names no leak, so there is no fix to confirm"
	}
	return strings.Join(parts, ", ")
}
