package past

import (
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	// A large pile has over half of the heap, largeBytes and largeMembers.
	largeBytes, largeMembers = 64 << 20, 1000
	// A dated one counts from a quarter of that share and size, since more is known of it.
	datedShare, datedBytes = 0.25, snapshot.LeastPileBytes
	// Healthy servers leave a few dozen goroutines or connections behind as they start.
	leastPile = 100
	// What has a twentieth of the heap is worth a fix, as in Eclipse Memory Analyzer, from a size that anyone would notice.
	notableShare, notableBytes = 0.05, 1 << 20
	// A finished member that is still there after leastStay is not just on its way out.
	leastStay = 10 * time.Second
)

// judge tries the rules in order of the strength of their evidence. The first that gives a weight decides.
func judge(f facts) (found Finding) {
	for _, rule := range []func(facts) Finding{neverWake, finishedMembers, mostlyWaste, datedPile, largePile, someWaste} {
		if found = rule(f); found.Weight > Nothing {
			break
		}
	}
	found.Evidence = append(f.evidence(), found.Evidence...)
	found.onlyGathers = f.onlyGathers()
	if f.Finished != nil {
		found.FinishedMembers = f.Finished.Members
	}
	// A tenth is within what sampling and size classes blur.
	if waste := f.largestWaste(); 10*waste.Bytes >= f.bytes && waste.Bytes > 0 {
		found.Waste = waste
		found.Evidence = slices.Insert(found.Evidence, 0, fmt.Sprintf(wasteWords[waste.By].evidence, units.Bytes(waste.Bytes)))
		if found.Advice == "" && (2*waste.Bytes >= f.bytes && waste.By != snapshot.WasteDuplicate || found.Weight == Listed) {
			found.Advice = wasteWords[waste.By].advice
		}
	}
	if t := f.births; t != nil {
		found.Gathered = &Gathered{From: "members", Series: t.series()}
		if f.row.IsGoroutines() {
			found.Gathered.From = "goroutines"
		}
		if !f.turnsOver && t.isArriving() {
			found.Arriving = t.age()
		}
		if !f.loaded && t.goesOn() && t.span() >= window.Lasting {
			found.Lasted, found.BytesPerSecond = max(found.Lasted, t.span()), int64(float64(f.bytes)/t.age().Seconds())
		}
	}
	return found
}

func (f facts) evidence() (lines []string) {
	if f.Stuck > 0 {
		lines = append(lines, units.Count(f.Stuck)+" of them can never wake: nothing that can run reaches what they wait on")
	}
	if f.Finished != nil {
		lines = append(lines, fmt.Sprintf("%s of %s members have a closed %s", units.Count(f.Finished.Members), units.Count(f.row.Members()), f.Finished.Stream))
	}
	if f.births != nil {
		lines = append(lines, f.births.describe(f.row.IsGoroutines()))
	}
	return lines
}

func (f facts) isNotable(bytes int64) bool {
	return bytes >= notableBytes && f.share*float64(bytes) >= notableShare*float64(f.bytes)
}

func neverWake(f facts) Finding {
	bytes := int64(float64(f.bytes) * min(1, float64(f.Stuck)/float64(max(f.row.Members(), 1))))
	if f.Stuck == 0 || f.Stuck < leastPile && !f.isNotable(bytes) {
		return Finding{}
	}
	return Finding{Rule: "never wake", Weight: Proved, Headline: fmt.Sprintf("%s goroutines that run %s can never wake, and hold %s",
		units.Count(f.Stuck), f.row.Name, units.Bytes(bytes))}
}

// finishedMembers are a leak if they stay. A list of recent requests is finished too, and turns over.
func finishedMembers(f facts) Finding {
	if f.Finished == nil || f.Finished.Members < leastPile || f.evicts() {
		return Finding{}
	}
	part := min(1, float64(f.Finished.Members)/float64(max(f.row.Members(), 1)))
	bytes := int64(part * float64(f.bytes))
	leave, stayed := f.finishedLeave()
	if leave || f.Finished.Members < largeMembers && part*f.share < notableShare {
		return Finding{}
	}
	found := Finding{Rule: "finished members", Weight: Unexplained, Lasted: stayed, Headline: fmt.Sprintf("%s keeps %s finished members with %s",
		f.holder, units.Count(f.Finished.Members), units.Bytes(bytes))}
	if f.births != nil && part >= 0.75 { // then some of the older half are finished
		found.Lasted = max(stayed, f.births.age())
	}
	if f.row.IsGoroutines() {
		found.Headline = fmt.Sprintf("%s goroutines that run %s have outlived their %s, and hold %s",
			units.Count(f.Finished.Members), f.row.Name, f.Finished.Stream, units.Bytes(bytes))
	} else {
		found.Advice = fmt.Sprintf("Find the path that closes a member's %s and leaves it in %s, and remove it there too, "+
			"best in one deferred step with the close.", f.Finished.Stream, f.holder)
	}
	if f.seenRemover() != "" {
		found.Evidence = []string{f.seenRemover() + " removes members, and runs, but not for these"}
	}
	isRing := f.row.Shape != nil && f.row.Shape.Kind != snapshot.ShapeMap && f.row.Shape.Length == f.row.Shape.Capacity
	switch {
	case found.Lasted < 2*f.sweepIn():
		found.Evidence = append(found.Evidence, "a janitor may remove them within "+units.Duration(f.sweepIn()))
	case isRing && stayed >= window.Lasting:
		return Finding{}
	case !isRing && (stayed >= window.Lasting || part > 0.5 && f.finishedStay(stayed)):
		found.Weight = Likely
	}
	return found
}

// finishedStay reports whether a short look shows that they do, given how long they were seen to.
func (f facts) finishedStay(seenFor time.Duration) bool {
	t := f.births
	if t == nil {
		return seenFor >= leastStay
	}
	if t.keepsOld(f.w.Age()) { // members as old as the process show it without a second snapshot
		return seenFor >= leastStay || t.age() >= window.Lasting && f.Finished.Members >= largeMembers
	}
	// A long list of recent ones turns over too slowly for that to be seen.
	return seenFor >= leastStay && !t.isArriving()
}

var wasteWords = map[snapshot.WasteCause]struct{ noun, evidence, advice string }{
	snapshot.WastePinned: {
		"arrays of which it uses only small parts", "small strings or slices pin large arrays: copying those parts would free %s",
		"Copy the part that is kept (strings.Clone, bytes.Clone, slices.Clone), so that it does not pin all that it was cut from.",
	},
	snapshot.WasteStale: {
		"members that were cut off its slices", "pointers that are left outside a slice's length keep %s alive",
		"Clear the slots that are cut off (clear(s[n:]) before s = s[:n], or slices.Delete): the array keeps what they point at.",
	},
	snapshot.WasteSparse: {
		"", "its maps have far more room than members: new ones would free %s",
		"Replace a map with a new one when it is emptied: deleting or clearing its keys never shrinks it.",
	},
	snapshot.WasteDuplicate: {
		"", "its members repeat the same strings: one copy of each would free at least %s",
		"Keep one copy of each string that members repeat (unique.Make, or a map of those seen).",
	},
}

// mostlyWaste is a leak where a fix would free most of a large heap. Room that a map keeps is bounded by its peak.
func mostlyWaste(f facts) Finding {
	waste := f.largestWaste()
	if wasteWords[waste.By].noun == "" || !isLarge(f.w, waste.Bytes, largeMembers) {
		return Finding{}
	}
	return Finding{Rule: "mostly waste", Weight: Likely, Headline: fmt.Sprintf("%s keeps %s in %s",
		f.holder, units.Bytes(waste.Bytes), wasteWords[waste.By].noun)}
}

func someWaste(f facts) Finding {
	if !f.isNotable(f.largestWaste().Bytes) || 10*f.largestWaste().Bytes < f.bytes {
		return Finding{}
	}
	return Finding{Rule: "some waste", Weight: Listed}
}

// datedPile has gathered since the start, and is a leak if that goes on with nothing to remove from it.
func datedPile(f facts) Finding {
	t := f.births
	if t == nil || f.share < datedShare || f.bytes < datedBytes || f.row.Members() < leastPile || f.isExplained() {
		return Finding{}
	}
	if f.row.IsGoroutines() && t.span() < window.Lasting || !f.row.IsGoroutines() && !isCollection(f.row) {
		return Finding{}
	}
	found := Finding{Rule: "dated pile", Weight: Unexplained, Headline: fmt.Sprintf("%s gathered %s%s, over the last %s",
		f.holder, units.Bytes(f.bytes), t.manner(), units.Duration(t.age().Round(time.Second)))}
	if f.hasNoRemover() && t.span() >= window.Lasting && t.goesOn() && isLarge(f.w, f.bytes, f.row.Members()) {
		found.Weight = Likely
	}
	return f.afterSecondLook(found)
}

func isLarge(w *window.Window, bytes, members int64) bool {
	return bytes >= largeBytes && 2*bytes > w.Heap.Last() && members >= largeMembers
}

func largePile(f facts) Finding {
	isRoom := f.row.Shape != nil && f.row.Shape.Capacity > 0 && f.row.Shape.Kind == snapshot.ShapeChannel
	if !isLarge(f.w, f.bytes, f.row.Members()) || !isCollection(f.row) || isRoom || f.isExplained() {
		return Finding{}
	}
	return f.afterSecondLook(Finding{Rule: "large pile", Weight: Unexplained, Headline: fmt.Sprintf("%s has %s members with %s, %.0f%% of the memory",
		f.holder, units.Count(f.row.Members()), units.Bytes(f.bytes), 100*min(f.share, 1))})
}

// afterSecondLook calls an unexplained pile a leak if it has gathered more, even in one burst, and nothing can remove from it.
func (f facts) afterSecondLook(found Finding) Finding {
	// A table that is complete may still get the odd new key.
	const leastGainShare = 0.01
	gainShare := 1 - float64(f.history[0].Members())/float64(f.row.Members())
	if found.Weight == Unexplained && f.hasNoRemover() && f.w.Duration() >= window.Lasting && gainShare >= leastGainShare {
		found.Weight, found.Lasted = Likely, f.w.Duration()
		found.BytesPerSecond = int64(gainShare * float64(f.bytes) / f.w.Duration().Seconds())
	}
	return found
}

// isExplained reports whether a pile has a limit, turns over, was loaded at the start, or was seen for long enough.
func (f facts) isExplained() bool {
	w := f.w
	fromStart := w.Age() > 0 && w.Age()-w.Duration() <= startUp
	// Some members come and go also where one path forgets to remove them. The old ones then stay.
	someStay := f.births != nil && f.births.span() >= window.Lasting && f.births.keepsOld(w.Age()) && f.births.goesOn()
	turnsOver := f.turnsOver || f.frontMoves() || !someStay && (f.seenRemover() != "" || f.shrinks())
	stood := w.Duration() >= SecondLookIn(w.Age()-w.Duration()) && f.row.Members() <= f.history[0].Members()
	isLimited := f.isLimited() || f.expires && f.Code != nil && f.Code.Remover != ""
	isLoaded := f.loaded || f.Loaded && f.births == nil
	return !f.wasThere() || fromStart || isLimited || isLoaded || turnsOver || stood
}

// SecondLookIn is how long a pile must stand still to be cleared, in a process of some age. One that
// gathered in four bursts or more would have had another by then.
func SecondLookIn(age time.Duration) time.Duration {
	return min(max(age/4, window.Lasting), 24*time.Hour).Round(time.Minute)
}
