package outlook

import (
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

// An Outlook is whether growth will stop, as the report writes it.
type Outlook string

// The outlooks.
const (
	Unbounded Outlook = "unbounded"
	Bounded   Outlook = "bounded"
	Unknown   Outlook = "unknown"
)

// An Answer is an outlook, with what it rests on.
type Answer struct {
	Outlook  Outlook
	Evidence []string
	// Advice, if set, is about a limit that fails to work. It replaces the advice on the adder and
	// the remover.
	Advice string
	// Bound is set if the outlook is Bounded.
	Bound *Bound
	// Test is set if the outlook is Unknown, and a moment is coming that will tell more.
	Test *Test
}

// A Bound is where growth stops.
type Bound struct {
	By By
	// Field has the limit, or is the function that will remove. It may be empty.
	Field string
	// Bytes is the size then, and In how soon that is. Either is zero if it is not known.
	Bytes int64
	In    time.Duration
	// Firm is set if the limit itself was read from the program. Any other bound is only promised:
	// it is expected, as from a timer that has not fired yet, and a later look can check it.
	Firm bool
}

// By is what bounds growth, as the report writes it.
type By string

// The kinds of bound.
const (
	ByCount    By = "count"
	ByBytes    By = "bytes"
	ByTime     By = "time"
	ByCapacity By = "capacity"
)

// A Test is a coming event that will tell more, such as a janitor's next run. What is a phrase that
// completes "waiting for".
type Test struct {
	What string
	In   time.Duration
}

// A rule gives an answer without an outlook if it does not fit.
type rule struct {
	name  string
	apply func(Facts) Answer
}

// rules are in order of the strength of their evidence. docs/verdicts.md lists them.
var rules = []rule{
	{"proof", proof},
	{"limit", limit},
	{"fixed capacity", fixedCapacity},
	{"no remover", noRemover},
	{"bounded neighbour", boundedNeighbour},
	{"reserved capacity", reservedCapacity},
	{"timer for each member", timerForEachMember},
	{"scheduled remover", scheduledRemover},
	{"goroutines that end", endingGoroutines},
	{"stuck remover", stuckRemover},
	{"an hour of growth", hourOfGrowth},
	{"spare capacity", spareCapacity},
	{"remover in vain", removerInVain},
	{"broken limit", brokenLimit},
	{"slow consumer", slowConsumer},
	{"uncancelled contexts", uncancelledContexts},
	{"idle removers", idleRemovers},
	{"goroutines that stay", stayingGoroutines},
}

// Judge returns the answer of the first rule that fits.
func Judge(f Facts) Answer {
	if len(f.Bytes) > 1 || f.Proved {
		for _, r := range rules {
			// Unbounded also needs the growth itself to be beyond doubt, or proved.
			switch a := r.apply(f); {
			case a.Outlook == Bounded:
				return a
			case a.Outlook == Unbounded && (f.Sure || f.Proved):
				a.Advice = f.limitAdvice()
				return a
			}
		}
	}
	return unknown(f)
}

// longLook is longer than any warm-up, and than nearly any cache takes to fill.
const longLook = time.Hour

func unbounded(evidence string) Answer {
	return Answer{Outlook: Unbounded, Evidence: []string{"it will not stop: " + evidence}}
}

// bounded sizes the bound by the growth so far, and says where it lies.
func bounded(f Facts, b Bound, evidence string) Answer {
	lead := "it is filling: "
	if f.BytesPerSecond > 0 && b.In > 0 {
		b.Bytes = f.bytesIn(b.In)
		lead = "it fills to about " + units.Bytes(b.Bytes) + " in " + units.Duration(b.In) + ": "
	}
	return Answer{Outlook: Bounded, Bound: &b, Evidence: []string{lead + evidence}}
}
