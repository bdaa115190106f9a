package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/cause"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/outlook"
	"github.com/leakhunt/leakhunt/analyze/internal/past"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/trend"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// Gathered is how many of a suspect's members had arrived by each Time of its Series. From is
// "members" if those carry their times, or "goroutines" if it is when they began to wait.
type Gathered = past.Gathered

// Arrivals counts the Members that had arrived by a Time.
type Arrivals = past.Arrivals

// Waste is the Bytes that a fix would free without losing a member. By is "pinned" (a small part keeps
// a large array), "stale" (pointers beyond a slice's length), "sparse" (an emptied map) or "duplicate"
// (equal strings).
type Waste = snapshot.Waste

// withPast adds to the suspects that grow what their members show, and adds the piles that stand. Those
// that change no verdict are returned apart.
func withPast(w *window.Window, growing []ranked, options Options) (suspects []ranked, listed []Suspect) {
	for _, s := range growing {
		found := past.Of(w, s.of)
		if s.maySwing = s.accused() && past.MaySwing(w, s.of, found); s.maySwing {
			s.Confidence = Low
		}
		if s.Confidence == Low && !s.maySwing && s.isMostlyWaste(w, found.Waste) {
			s.Confidence, s.outlook.Test = Medium, nil
		}
		if s.Confidence == Low && !s.maySwing && s.datesShowCourse(w, found.Arriving) {
			s.Confidence = Medium
			s.Evidence = slices.DeleteFunc(s.Evidence, func(line string) bool { return line == courseLine(s.of) })
		}
		s.addPast(w, found)
		s.doubtCache(found)
		suspects = append(suspects, s)
	}
	if plumbing.Of(&options).GrowthOnly {
		return suspects, nil
	}
	for _, pile := range past.Piles(w) {
		same := slices.IndexFunc(suspects, func(s ranked) bool { return s.covers(pile.Candidate) })
		if same >= 0 && !suspects[same].yieldsTo(pile, w) {
			continue
		}
		s := pileSuspect(w, pile, options)
		if same < 0 && w.Size() == 1 {
			same = slices.IndexFunc(suspects, func(s ranked) bool { return s.isLargeFor(pile) })
		}
		switch {
		case same >= 0:
			suspects[same] = s
		case pile.Weight == past.Listed:
			listed = append(listed, s.Suspect)
		default:
			suspects = append(suspects, s)
		}
	}
	slices.SortStableFunc(suspects, func(a, b ranked) int {
		if order := cmp.Compare(b.standing(), a.standing()); order != 0 || a.pile == nil && b.pile == nil {
			return order
		}
		return cmp.Compare(b.Bytes, a.Bytes)
	})
	return suspects, listed
}

func (s ranked) covers(c *candidate.Candidate) bool {
	return s.of.Holder == c.Holder || slices.ContainsFunc(s.of.Parts, func(p candidate.Part) bool { return p.Holder == c.Holder })
}

// yieldsTo reports whether a holder's past says more than its growth does.
func (s ranked) yieldsTo(pile past.Pile, w *window.Window) bool {
	isSlight := 2*pile.Bytes.First() >= pile.Bytes.Last() && s.outlook.Stop == nil
	return w.Size() == 1 && pile.Weight > past.Listed || !s.accused() && (pile.Weight == past.Proved || pile.Weight == past.Likely && isSlight)
}

// datesShowCourse reports whether the members' times draw the curve for which there were too few graphs. The
// graphs must have seen a good part of it, at that pace: a full cache's members came evenly too.
func (s ranked) datesShowCourse(w *window.Window, arriving time.Duration) bool {
	const leastSeen = 0.25
	if !w.Paced || s.of.Course != trend.Brief || s.of.Doubted || s.outlook.Stop != nil || arriving == 0 || s.of.Members == nil {
		return false
	}
	gained, expected := float64(s.of.Members.Rise())/float64(s.of.Members.Last()), min(1, w.Duration().Seconds()/arriving.Seconds())
	return gained >= max(leastSeen, 0.75*expected) && s.Bytes >= smallBytes
}

// isMostlyWaste reports whether only a janitor excuses a growth that is nearly all pinned or stale. That
// would remove members in time, but they should not be this large.
func (s ranked) isMostlyWaste(w *window.Window, waste Waste) bool {
	isLeak := waste.By == snapshot.WastePinned || waste.By == snapshot.WasteStale
	hasJanitor := s.outlook.Stop != nil && s.outlook.Stop.By == outlook.ByTime
	return isLeak && hasJanitor && 10*waste.Bytes >= 9*s.Bytes && !s.of.Doubted && s.of.Course >= trend.InSteps && !isSmall(w, s.of)
}

func (s *ranked) addPast(w *window.Window, found past.Finding) {
	s.FinishedMembers, s.Gathered = found.FinishedMembers, found.Gathered
	if found.Waste.Bytes > 0 {
		s.Waste = &found.Waste
	}
	if s.of.Facts.Room != nil { // its kind has said as much
		found.Evidence, found.Advice = nil, ""
	}
	if found.Advice != "" && found.Waste.By == snapshot.WastePinned && found.FinishedMembers == 0 { // the copy belongs where members are added
		found.Advice = cause.Of(w, s.of).Advice(w, s.of, kinds.Answer{Advice: found.Advice, Particular: true})
	}
	first := min(len(s.Evidence), 1) // that says what the members are
	s.Evidence = slices.Concat(s.Evidence[:first], found.Evidence, s.Evidence[first:])
	if s.outlook.Stop == nil || found.Waste.Bytes > 0 {
		s.Advice = cmp.Or(found.Advice, s.Advice)
	}
	if s.accused() && (found.Weight == past.Proved || found.Lasted >= window.Lasting && s.outlook.Stop == nil) {
		s.Confidence = High
	}
}

func pileSuspect(w *window.Window, pile past.Pile, options Options) ranked {
	options.markIgnored(w, []*candidate.Candidate{pile.Candidate})
	pile.Signs.GraphsInFocus = pile.GraphsInFocus
	ahead := outlook.Answer{Outlook: outlook.Unknown, Rule: pile.Rule}
	s := ranked{Suspect: suspectOf(w, pile.Candidate, ahead, ""), of: pile.Candidate, outlook: ahead}
	if pile.Weight > past.Listed {
		s.pile = &pile.Finding
	}
	if name := options.sourceName(w, pile.Candidate); name != "" {
		s.rename(name)
	}
	s.Share = min(1, float64(s.Bytes)/float64(max(w.Heap.Last()+w.Last().Memory.StackBytes, 1)))
	s.GrowthBytes, s.GrowthBytesPerSecond, s.GrowthIntervalBytesPerSecond = 0, 0, nil // what it gained is within chance
	if pile.Weight >= past.Likely {
		s.Confidence = Medium
	}
	plumbing.Of(&s.Suspect).Stands = true
	s.addPast(w, pile.Finding)
	return s
}

// doubtSwing is for a top suspect that is larger at a later look.
func (j judgement) doubtSwing(top ranked) {
	j.Summary = cmp.Or(top.Holder, "the top suspect") + " " + j.grew(top.Suspect) + ", but a swing of the load between the looks would do the same"
	j.suggest("second-look", "One more look will show whether it goes on. After as long again, at the same time of day as the first, run:",
		j.commands.lookAgain())
}

// concludeOnPile gives the verdict where the top suspect was there before the first snapshot.
func (j judgement) concludeOnPile(top ranked) {
	w, pile := j.w, top.pile
	if j.Summary = pile.Headline; !top.accused() {
		j.Summary += ", and nothing that was seen explains it"
	}
	if pile.BytesPerSecond > 0 {
		j.Summary += "; it gained " + units.Rate(pile.BytesPerSecond) + " on average"
	} else if w.Size() > 1 && top.of.Bytes.Rise() <= 0 {
		j.Summary += "; that did not grow" + j.during()
	}
	if others := countAccused(j.ranked[1:]); others > 0 {
		j.Summary += fmt.Sprintf("; and %d more", others)
	}
	if !top.accused() {
		if w.Language.HasCode && w.Size() > 1 && top.of.Facts.Collection != nil && pile.GraphsInFocus < graphsToReadAndTrace {
			j.await("the code that changes "+top.Holder+" to be read", 0)
		}
		j.suggestSecondLook()
		return
	}
	if j.Verdict = Leak; top.Confidence != High {
		j.Summary = "likely: " + j.Summary
	}
	j.forecast(pile.BytesPerSecond, false)
}

func countAccused(suspects []ranked) (count int) {
	for _, s := range suspects {
		if s.accused() {
			count++
		}
	}
	return count
}

// suggestSecondLook gives the commands that tell a pile that still gathers from one that stands.
func (j judgement) suggestSecondLook() {
	if j.w.Size() == 1 && j.w.Language.HasCode {
		j.suggest("few-snapshots", "A capture reads the code for a limit, and sees whether members leave. To decide, run:", j.commands.capture())
		return
	}
	wait := past.SecondLookIn(j.w.Age())
	if j.commands.reached.CaptureOnly {
		j.suggest("short-window", "A longer capture shows whether it still gathers:", j.commands.observeFor(wait))
		return
	}
	j.suggest("second-look", "A second look shows whether it still gathers, and nothing needs to keep running. In "+
		units.Duration(wait)+" or more, run:", j.commands.lookAgain())
}

// suggestLowerFloor says how to see a slower leak.
func (j judgement) suggestLowerFloor() {
	// That is at least 20 × 57 s = 19 min, which is 20 snapshots a minute apart.
	const muchLonger = 20
	longer := muchLonger * max(j.w.Duration(), 57*time.Second)
	if j.w.Basis != window.Graphs || j.commands.reached.CaptureOnly || j.commands.reached.Saved == "" || j.w.Duration() > window.Lasting {
		j.suggest("detection-floor", "Most leaks are slow. To see a slower one, run:", j.commands.observeFor(longer))
		return
	}
	j.suggest("detection-floor", "Most leaks are slow. A second look sees a slower one, and nothing needs to keep running. In "+
		units.Duration(window.Lasting)+" or more, run:", j.commands.lookAgain())
}

// lookAgain returns the commands that take another capture, and judge it together with this one.
func (c commands) lookAgain() string {
	saved, later := cmp.Or(c.reached.Saved, "FIRST"), cmp.Or(c.reached.Later, "SECOND")
	return fmt.Sprintf("leakhunt capture -o %[1]s %[2]s && leakhunt analyze %[3]s %[1]s", later, c.target(), saved)
}
