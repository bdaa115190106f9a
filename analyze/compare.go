package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/totals"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/trend"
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
				c.Matches = append(c.Matches, matchOf(old, nil).as(OutcomeUnknown, "the captures are of different programs"))
			}
		}
	}
	for _, later := range nows {
		if !slices.ContainsFunc(olds, func(earlier *judgement) bool { return earlier.isSameProgram(later) }) {
			c.match(newJudgement(options), later)
		}
	}
	c.Summary = c.summary()
	return c
}

// programs has the most important process of each program.
func (f family) programs() (leads []*judgement) {
	for _, p := range f.judged {
		if !slices.ContainsFunc(leads, p.isSameProgram) {
			leads = append(leads, p)
		}
	}
	return leads
}

// wasNoLeak is true of two kinds of old suspect, which are reported only if they are accused now: one whose
// bound was read, and a weak one beside a real leak. One whose bound is only expected is still followed.
func (j *judgement) wasNoLeak(old *ranked) bool {
	return old.isSettled() || j.Verdict == Leak && !old.accused() && old.Bound == nil
}

// match follows the suspects of one program.
func (c *Comparison) match(earlier, later *judgement) {
	partners, unmatched := pair(earlier.suspects(), later.suspects())
	for i, old := range earlier.suspects() {
		now := partners[i]
		isAccusedNow := now != nil && now.accused()
		switch {
		case earlier.wasNoLeak(old) && !isAccusedNow:
		case old.of.Facts.Descriptors != nil:
			c.Matches = append(c.Matches, matchDescriptors(earlier, later, old, now))
		case now == nil:
			heirs := slices.Concat(unmatched, quickened(earlier.suspects(), partners, old.GrowthBytesPerSecond/2))
			c.Matches = append(c.Matches, later.account(old, earlier, heirs))
		default:
			c.Matches = append(c.Matches, compareRates(old, now, later.workShare(earlier, old)))
		}
	}
	for _, now := range lists.Filter(unmatched, (*ranked).accused) {
		if now.of.Facts.Descriptors != nil {
			c.Matches = append(c.Matches, matchDescriptors(earlier, later, nil, now))
		} else {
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
	own, _ := lists.First(s.Sites[0].Stack, func(f Frame) bool { return f.Own })
	return own.Function
}

// matchOf starts the match of two suspects, of which one may be nil.
func matchOf(old, now *ranked) Match {
	ref := func(s *ranked) *SuspectRef {
		if s == nil {
			return nil
		}
		return &SuspectRef{ID: s.ID, Confidence: s.Confidence, GrowthBytesPerSecond: s.GrowthBytesPerSecond}
	}
	return Match{Name: cmp.Or(now, old).of.Name(), Kind: cmp.Or(now, old).Kind, Before: ref(old), After: ref(now)}
}

func (m Match) as(outcome Outcome, reason string) Match {
	m.Outcome, m.Reason = outcome, reason
	return m
}

// byRate compares two rates. One that changed only with the work, of which the second run did workShare, is the same.
func (m Match) byRate(before, after trend.Estimate, workShare float64) Match {
	switch {
	case after.High < before.Low && after.Rate < sameRateShare*before.Rate:
		m.Outcome = OutcomeSlower
	case after.Low > before.High && before.Rate < sameRateShare*after.Rate:
		m.Outcome = OutcomeFaster
	default:
		m.Outcome = OutcomeSame
	}
	perWork := after.Rate / workShare / before.Rate
	if m.Outcome == OutcomeSlower && workShare < 1 && perWork > 1/workError || m.Outcome == OutcomeFaster && workShare > 1 && perWork < workError {
		return m.as(OutcomeSame, "the rate changed only with the load: the second process did "+describeShare(workShare))
	}
	return m
}

// compareRates is for a suspect that both runs have.
func compareRates(old, now *ranked, workShare float64) Match {
	m := matchOf(old, now)
	if now.Holder == "" && old.Holder != "" {
		m.Name, m.Kind = old.Holder, old.Kind
	}
	if old.Holder != "" && old.Holder != m.Name {
		m.Reason = "the first capture calls it " + symbol.Short(old.Holder)
	}
	switch {
	case old.isSettled():
		return m.as(OutcomeNew, "in the first capture it had a bound that kept it from being a leak")
	case now.isSettled():
		return m.as(OutcomeGone, "it now has a bound: "+now.filling()+", and should stop there")
	case now.Bound != nil && !now.accused():
		return m.as(OutcomeUnknown, now.mayStop()+"; capture again after that")
	case old.isPile() && now.isPile():
		return m.as(OutcomeSame, "it had gathered before each capture")
	case old.rate.Rate == 0 || now.rate.Rate == 0:
		return m.as(OutcomeUnknown, "it is a suspect in both, but one capture gives no rate for it")
	case old.accused() && !now.accused() && m.byRate(old.rate, now.rate, 1).Outcome != OutcomeSlower:
		return m.as(OutcomeUnknown, "it still rises, but the second capture cannot tell that from a warm-up; capture for longer")
	}
	return m.byRate(old.rate, now.rate, workShare)
}

// matchDescriptors compares the two runs' counts, since rates in bytes say nothing of them.
// Either suspect may be nil.
func matchDescriptors(earlier, later *judgement, old, now *ranked) Match {
	m := matchOf(old, now)
	before, countedBefore := earlier.descriptorRate()
	after, countedAfter := later.descriptorRate()
	switch workShare := later.workShare(earlier, cmp.Or(old, now)); {
	case old == nil && (!countedBefore || before.High >= after.Rate):
		return m.as(OutcomeNew, "the first capture may have had it already")
	case old == nil:
		return m.as(OutcomeNew, "")
	case !countedBefore || !countedAfter:
		return m.as(OutcomeUnknown, "one capture has too few counts of descriptors; take it with --pid")
	case now != nil:
		return m.byRate(before, after, workShare)
	case after.High > before.Rate/2:
		return m.as(OutcomeUnknown, "descriptors may still rise in the second capture; capture for longer")
	case workShare < leastWorkShare || after.High > workShare*before.Rate/2:
		return m.as(OutcomeUnknown, "the second process did "+describeShare(workShare)+"; capture it under the same load")
	}
	return m.as(OutcomeGone, "")
}

// descriptorRate returns how many descriptors the run gained each second, if it counted them.
func (j *judgement) descriptorRate() (trend.Estimate, bool) {
	if j.w == nil || !j.w.Timed || j.w.Size() < trend.ShapePoints || totals.OpenDescriptors(j.w) == nil {
		return trend.Estimate{}, false
	}
	return trend.Measure(j.w.Curve(totals.OpenDescriptors(j.w), 1)), true
}

func (c *Comparison) summary() string {
	var parts []string
	for _, outcome := range []Outcome{OutcomeGone, OutcomeSlower, OutcomeSame, OutcomeFaster, OutcomeNew, OutcomeUnknown} {
		words := cmp.Or(map[Outcome]string{OutcomeSame: "the same", OutcomeUnknown: "that the second capture cannot judge"}[outcome], string(outcome))
		if n := len(lists.Filter(c.Matches, func(m Match) bool { return m.Outcome == outcome })); n > 0 && parts == nil {
			parts = append(parts, countSuspects(n)+" "+words)
		} else if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, words))
		}
	}
	if len(parts) == 0 {
		return "the first capture names no leak, so there is no fix to confirm"
	}
	return strings.Join(parts, ", ")
}
