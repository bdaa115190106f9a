package outlook

import (
	"math"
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
	Outlook Outlook
	// Rule names the rule that gave the answer.
	Rule     string
	Evidence []string
	// Advice, if set, is about a limit that fails to work. It replaces the advice on the adder and
	// the remover.
	Advice string
	// Sure is set if the outlook is Unbounded by a proof, by a consumer that was seen to stay behind, or
	// after long growth. What is read in the code alone can be broken by what was not read.
	Sure bool
	// Stop is set if the outlook is Bounded.
	Stop *Stop
	// Test is set if the outlook is Unknown, and a moment is coming that will tell more.
	Test *Test
}

// A Bound is where growth stops, as the report writes it.
type Bound struct {
	By string `json:"by"`
	// Field has the limit, or is the function that will remove. It may be empty.
	Field string `json:"field,omitempty"`
	// Bytes is the size then, and Seconds how soon that is. Either is zero if it is not known.
	Bytes   int64 `json:"bytes,omitempty"`
	Seconds int64 `json:"seconds,omitempty"`
}

// A Stop is a bound, with what the analyser needs to weigh it.
type Stop struct {
	Bound
	// In is Seconds before it is rounded up.
	In time.Duration
	// BytesThen is the size after that time. Only a firm stop reports it: a janitor may well keep more.
	BytesThen int64
	// Firm is set if the limit itself was read from the program. Any other stop is only expected, as
	// from a timer that has not fired yet, and a later capture can check it.
	Firm bool
}

// The kinds of bound.
const (
	ByCount    = "count"
	ByBytes    = "bytes"
	ByTime     = "time"
	ByCapacity = "capacity"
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
			a := r.apply(f)
			a.Rule = r.name
			switch {
			case a.Outlook == Bounded:
				a.Stop.Seconds = int64(math.Ceil(a.Stop.In.Seconds()))
				return a
			case a.Outlook == Unbounded && (f.Sure || f.Proved):
				a.Advice, a.Sure = f.limitAdvice(), a.Sure || max(f.Window, f.gathered()) >= lasting
				lead := "nothing was seen that would stop it: "
				if a.Sure {
					lead = "it will not stop: "
				}
				for i := range a.Evidence {
					a.Evidence[i] = lead + a.Evidence[i]
				}
				return a
			}
		}
	}
	return unknown(f)
}

// longWindow is longer than any warm-up, and than nearly any cache takes to fill.
const longWindow = time.Hour

// lasting is a choice, not a measurement: it is meant to outlast the warm-up of pools and tables.
const lasting = 10 * time.Minute

func unbounded(evidence string) Answer {
	return Answer{Outlook: Unbounded, Evidence: []string{evidence}}
}

func surely(a Answer) Answer {
	a.Sure = true
	return a
}

// bounded sizes the bound by the growth so far, and says where it lies.
func bounded(f Facts, b Stop, evidence string) Answer {
	lead := "it is filling: "
	if f.BytesPerSecond > 0 && b.In > 0 {
		b.BytesThen, lead = f.bytesIn(b.In), "it may stop in "+units.Duration(b.In)+": "
		if b.Firm {
			lead = "it fills to about " + units.Bytes(b.BytesThen) + " in " + units.Duration(b.In) + ": "
		}
	}
	if b.Bytes = 0; b.Firm {
		b.Bytes = b.BytesThen
	}
	return Answer{Outlook: Bounded, Stop: &b, Evidence: []string{lead + evidence}}
}
