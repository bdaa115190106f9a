package outlook

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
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
	// Rule names the sort of stop that decided.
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
	// Test is set if an event is coming, such as a janitor's next run, that will show whether it stops.
	Test *plumbing.Awaited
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

// The kinds of bound.
const (
	ByCount    = "count"
	ByBytes    = "bytes"
	ByTime     = "time"
	ByCapacity = "capacity"
)

// A Standing is how far a stop can be relied on, the least first.
type Standing int

// The standings.
const (
	// Refuted is a stop that came and went, was passed, or cannot work.
	Refuted Standing = iota
	// Possible is one that could not be ruled out, though nothing says that it will come.
	Possible
	// Expected is one that is set to come, as a timer is. It promises no size.
	Expected
	// Seen is one that has worked once, and may not work again.
	Seen
	// Read is a limit that was read from the program.
	Read
)

// A Stop is something that could end the growth.
type Stop struct {
	Standing Standing
	Bound
	// In is how soon it is due, or zero if that is not known.
	In time.Duration
	// BytesThen is the size after that time. Only a stop that was read reports it: a janitor may well keep more.
	BytesThen int64

	rule string
	// text says what it is or, if it is refuted, why it fails. event completes "waiting for".
	text, event string
	advice      string
	// lower says how to keep less, where the kind of its bound does not.
	lower string
	// isProof is set if its refutation needs no more time.
	isProof bool
}

// stops lists all that could end the growth. Of equals, the first is reported.
func (f Facts) stops() []Stop {
	release := f.release()
	return slices.Concat(f.limitStops(), f.roomStops(), f.neighbourStops(), f.sweepStops(),
		f.timerStops(release.Standing), []Stop{release})
}

// Judge gives the outlook that follows from the best stop.
func Judge(f Facts) Answer {
	switch {
	case f.Proved: // the stage that proved it has added the evidence
		return Answer{Outlook: Unbounded, Rule: "proof", Sure: true}
	case len(f.Bytes) < 2, f.Structure.Descriptors != nil:
		return Answer{Outlook: Unknown, Rule: "default"}
	}
	stops := f.stops()
	switch best := slices.MaxFunc(stops, func(a, b Stop) int { return cmp.Compare(a.Standing, b.Standing) }); {
	case best.Standing >= Expected:
		return f.bounded(best)
	case !f.Sure: // nothing is said of the end of what may not be growing
		return Answer{Outlook: Unknown, Rule: "default"}
	case best.Standing == Possible:
		return unknown(best, stops)
	}
	return f.unbounded(stops)
}

// bounded sizes the stop by the growth so far.
func (f Facts) bounded(s Stop) Answer {
	lead := "it is filling: "
	if f.BytesPerSecond > 0 && s.In > 0 {
		s.BytesThen = f.Bytes.Last() + int64(min(f.BytesPerSecond*s.In.Seconds(), 1<<60)) // capped, so that it cannot overflow
		lead = "it may stop in " + units.Duration(s.In) + ": "
		if s.Standing == Read {
			lead = "it should stop at about " + units.Bytes(s.BytesThen) + ", in " + units.Duration(s.In) + ": "
		}
	}
	if s.Bytes, s.Seconds = 0, int64(math.Ceil(s.In.Seconds())); s.Standing == Read {
		s.Bytes = s.BytesThen
	}
	a := Answer{Outlook: Bounded, Rule: s.rule, Stop: &s, Evidence: []string{lead + s.text}}
	if s.In > 0 && s.event != "" {
		a.Test = &plumbing.Awaited{What: s.event, In: s.In}
	}
	return a
}

func unknown(best Stop, stops []Stop) Answer {
	a := Answer{Outlook: Unknown, Rule: best.rule}
	if best.text != "" { // it is empty where there was nothing to look for
		a.Evidence = []string{"whether it will stop is not known: " + best.text}
	}
	for _, s := range stops {
		if s.Standing == Possible && s.event != "" && (a.Test == nil || s.In < a.Test.In) {
			a.Test = &plumbing.Awaited{What: s.event, In: s.In}
		}
	}
	// The last stop says only what was not found, and any other says more.
	return a.withRemarks(best, stops[:len(stops)-1])
}

func (f Facts) unbounded(stops []Stop) Answer {
	release := stops[len(stops)-1]
	a := Answer{Outlook: Unbounded, Rule: release.rule, Sure: release.isProof || f.lasted() >= window.Lasting}
	a.Evidence = []string{"nothing was seen to stop it: " + release.text}
	if a.Sure && !release.isProof && release.rule != ruleTime {
		a.Evidence[0] += "; " + f.howLong()
	}
	return a.withRemarks(release, stops)
}

// withRemarks adds what nearly stopped the growth, apart from the stop that is named already.
func (a Answer) withRemarks(named Stop, stops []Stop) Answer {
	const mostLines = 3
	for _, s := range stops {
		a.Advice = cmp.Or(a.Advice, s.advice)
		if s.rule != named.rule && s.text != "" && len(a.Evidence) < mostLines && !slices.Contains(a.Evidence, s.text) {
			a.Evidence = append(a.Evidence, s.text)
		}
	}
	return a
}

// Advice is for what stops by itself, and so has no missing remover to look for.
func (s *Stop) Advice(overflows bool) string {
	lower := cmp.Or(s.lower, "make its capacity smaller")
	switch {
	case s.By == ByTime:
		lower = "keep its members for a shorter time, or cap their number"
	case s.Field != "":
		lower = "lower " + s.Field
	}
	if overflows {
		return "Give the process more memory, or " + lower + "."
	}
	if s.Standing != Read {
		return "First see whether it stops. To keep less, " + lower + "."
	}
	return "If the process has room for that, see that it does stop there. To keep less, " + lower + "."
}
