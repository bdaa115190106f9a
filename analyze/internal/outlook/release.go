package outlook

import (
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/analyze/internal/window"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const ruleTime = "time"

// release is the stop that every growth may have: the program lets its members go, in some way that
// was not read. Only what was seen refutes it.
func (f Facts) release() Stop {
	if s, ok := f.failedRelease(); ok {
		return s
	}
	// A janitor may be waiting for members to age, and without the code any cache looks like a leak.
	patience := window.Long
	if (f.Code != nil || f.Blocked != nil) && !f.Plan.Evicts() && !slices.ContainsFunc(f.Sweepers(), func(s Sweeper) bool { return s.Alarm != nil }) {
		patience = window.Lasting
	}
	if f.lasted() >= patience {
		return Stop{rule: ruleTime, text: f.howLong()}
	}
	return Stop{rule: "default", Standing: Possible, text: f.searched()}
}

// failedRelease returns what was seen of the removers, the consumer or the goroutines, if they fail.
func (f Facts) failedRelease() (Stop, bool) {
	p, c := f.Plan, f.Structure.Collection
	stuck, isStuck := lists.First(f.Sweepers(), Sweeper.isStuck)
	janitor, hasRun := lists.First(f.Sweepers(), func(s Sweeper) bool { return s.isJanitor() && s.Runs >= 2 && !s.Adds })
	// A context with a deadline has a timer, and adding one never cancels another.
	mayCancel := func(s Sweeper) bool { return s.Multiplies || s.Alarm != nil && s.Runs < 2 }
	isQueue := c != nil && !f.isUnread() && kinds.Classify(f.Structure).Kind == kinds.UnboundedChannel
	isIdle := p != nil && f.Code != nil && !p.Partial && !p.AdderRemoves && len(p.Sweepers) == 0 && !f.sawRemovals()

	s := Stop{rule: "removers"}
	consumer := func(text string) {
		s = Stop{rule: "consumer", isProof: true, text: "its consumer stays behind, and " + text}
	}
	switch b, g := f.Blocked, f.Structure.Goroutines; {
	case isStuck && !f.Shrinks():
		s.text = fmt.Sprintf("%s should call %s, but has been blocked (%s) in every look, with no timer to wake it", stuck.Function, stuck.Remover, stuck.State)
	case hasRun && f.outgrewRemovals():
		s.rule, s.text = ruleJanitor, fmt.Sprintf("%s; it ran %d times and removed some, and what it left behind still rose", janitor.describe(), janitor.Runs)
	case f.sawNoRemoval() && slices.ContainsFunc(f.Limits(), Limit.shouldHaveEvicted):
		s.text = "none has left in " + units.Duration(f.Watch.Traced) + " of tracing"
	case g != nil && g.Senders > 0:
		consumer("nothing limits the senders")
	case isQueue && f.Room != nil && f.Room.Kind == Queue:
		consumer("its capacity is too large to be a limit")
	case isQueue && (c.Unlimited || c.Shape == snapshot.ShapeQueue):
		consumer("the queue has no limit")
	case isQueue && (f.sawRemovals() || c.Chained) && f.Code != nil:
		consumer("no limit that works was found")
	case f.Structure.Owner.Context && p != nil && !p.Partial && f.sawNoRemoval() && !slices.ContainsFunc(p.Sweepers, mayCancel):
		s.text = "none was cancelled in " + units.Duration(f.Watch.Traced) + " of tracing, and no deadline or timer was found that would do it"
	case isIdle && p.Stopped != "":
		s.text = p.Stopped + " would remove from it in a loop, but no goroutine runs that for it"
	case isIdle && f.sawNoRemoval():
		s.text = fmt.Sprintf("%s can remove from it, but nothing did in %s of tracing, and no timer or adder was found to call it",
			f.Code.Remover, units.Duration(f.Watch.Traced))
	case b != nil && b.Ending+b.Waiting <= b.Untimed+b.Ticking:
		if s.rule, s.text = "deadlines", "they are blocked with no timer or deadline to wake them"; b.Ticking > b.Untimed {
			s.text = "each goes round a loop with a ticker, until something tells it to end"
		}
	}
	return s, s.text != ""
}

// shouldHaveEvicted reports whether the size is so far past the limit that every new member should have
// pushed one out.
func (l Limit) shouldHaveEvicted() bool {
	const farPast = 2 // a batch or a race overshoots by less
	return !l.MeansNone() && l.Max.Name != "" && l.Effect == snapshot.LimitEvicts && l.PerSecond > 0 && l.Size.Value >= farPast*l.Max.Value
}

// sawNoRemoval reports whether a trace saw members come, and surely none go. Under a
// second it can have fallen between two bursts of a consumer.
func (f Facts) sawNoRemoval() bool {
	return f.Watch != nil && f.Watch.Traced >= time.Second && !f.Watch.Undecided && f.Watch.Added > 0 && !f.sawRemovals()
}

// outgrewRemovals reports whether members were leaving early in a window of some length, so that
// nearly all of the growth came in spite of that.
func (f Facts) outgrewRemovals() bool {
	members := f.members()
	for i := 1; i < len(members); i++ {
		if members[i] < members[i-1] {
			return 4*(members.Last()-members[i-1]) >= 3*members.Rise() && f.Window >= 2*time.Minute
		}
	}
	// Sweeps that are small beside the growth show only in a trace, which does not say since when.
	// A cache that follows a rise in the load has caught up within minutes.
	return f.sawRemovals() && f.Window >= window.Lasting
}

// lasted returns how long it has grown: in view, or going by its size and rate. The size of what turns
// over may be its usual one, and profiles cannot tell leaked bytes from a site's other bytes, so the
// size counts only if hardly any have gone, or if it is an hour's worth.
func (f Facts) lasted() time.Duration {
	gathered := f.gathered()
	if f.Sampled && !f.Freed.isNothing() || f.sawRemovals() && gathered < window.Long {
		return f.Window
	}
	return max(f.Window, gathered)
}

func (f Facts) howLong() string {
	if f.lasted() > f.Window && f.Window < window.Long {
		return fmt.Sprintf("its size is %s of such growth, in a process that is %s old", units.Duration(f.lasted()), units.Duration(f.Age))
	}
	return "it has grown for " + units.Duration(f.Window)
}

// gathered returns how long its size has taken at the present rate, or zero if that is not known.
func (g Growth) gathered() time.Duration {
	if g.BytesPerSecond <= 0 {
		return 0
	}
	// A size that would have taken over twice the process's age was loaded at once, or came at
	// another pace.
	const slack = 2
	if d := window.DurationOf(float64(g.Bytes.Last()) / g.BytesPerSecond); d <= slack*g.Age {
		return min(d, g.Age)
	}
	return 0
}

// isNothing reports whether under a tenth was freed, which allows for the error of sampling. The
// receiver may be nil.
func (f *Freed) isNothing() bool { return f != nil && 10*f.InUseBytes >= 9*f.AllocatedBytes }

// searched says how far the search for a stop went.
func (f Facts) searched() string {
	switch {
	case f.Structure.Native, f.Structure.Chain != nil, f.Structure.Room != nil, f.Structure.Goroutines != nil && f.Blocked == nil:
		return ""
	case f.Sampled && f.Freed.isNothing():
		return "its sites have freed next to nothing since the process began, but in profiles a cache that is filling looks the same"
	case f.Sampled:
		return "profiles show no limit or janitor, and a cache that is filling looks the same"
	case f.Blocked != nil:
		return "no deadline was found that would end them"
	case f.Structure.Language.Managed:
		return "the dump shows no capacity that bounds it"
	case f.isUnread():
		return "nothing was found that receives from it, and once it is full its senders will block or drop what they send"
	case f.Plan.Evicts():
		return "the code that adds can also remove, but leakhunt could not tell when it does"
	case f.Plan != nil:
		return "no limit, capacity or timer was found that bounds it"
	case f.Code != nil:
		return "no limit or capacity was found, and no code that removes"
	case f.Structure.Collection == nil:
		return ""
	case f.GraphsInFocus > 0:
		return "the code that changes it could not be made out, so a limit or a janitor would not show"
	}
	return "it was no main suspect yet when the last graph was taken, so its code was not read"
}
