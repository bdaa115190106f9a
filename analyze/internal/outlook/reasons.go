package outlook

import (
	"fmt"
	"slices"
	"time"

	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// This file has the rules that give a reason why growth will not stop.

func proof(f Facts) Answer {
	if !f.Proved {
		return Answer{}
	}
	return Answer{Outlook: Unbounded, Sure: true} // the stage that set Proved has added the evidence
}

// mayBeLimited reports whether a comparison could yet stop the growth, though it is no sure bound.
func (f Facts) mayBeLimited() bool {
	return slices.ContainsFunc(f.limits(), func(l Limit) bool { return f.flawOf(l) >= stepsOver })
}

// isStuck tells a remover that cannot go on from one that waits for work, as any that
// is woken through a channel does.
func (s Sweeper) isStuck() bool {
	return s.Unmoved && (s.State == snapshot.StateLock || s.State == snapshot.StateSend || s.Late && s.State != snapshot.StateOther)
}

func stuckRemover(f Facts) Answer {
	s, ok := first(f.sweepers(), Sweeper.isStuck)
	if !ok || f.Shrinks() || f.mayBeLimited() {
		return Answer{}
	}
	return unbounded(fmt.Sprintf("%s should call %s, but has been blocked (%s) in every look, with no timer to wake it", s.Function, s.Remover, s.State))
}

// hourOfGrowth fits if it grew for an hour in the window, or its size is an hour's worth of such
// growth. Profiles cannot tell leaked bytes from a site's other bytes, so there the size counts
// only if the site has hardly ever freed any.
func hourOfGrowth(f Facts) Answer {
	if f.Window >= longWindow {
		return unbounded("it has grown for " + units.Duration(f.Window) + ", longer than a cache takes to fill")
	}
	if f.gathered() < longWindow || f.mayBeLimited() || f.Sampled && !f.Freed.isNothing() {
		return Answer{}
	}
	return unbounded(fmt.Sprintf("its size is %s of such growth, in a process that is %s old", units.Duration(f.gathered()), units.Duration(f.Age)))
}

// gathered returns how long its size has taken at the present rate, or zero if that is not known.
func (g Growth) gathered() time.Duration {
	if g.BytesPerSecond <= 0 {
		return 0
	}
	// A size that would have taken over twice the process's age was loaded at once, or came at
	// another pace.
	const slack = 2
	if d := seconds(float64(g.Bytes.Last()) / g.BytesPerSecond); d <= slack*g.Age {
		return min(d, g.Age)
	}
	return 0
}

// isNothing reports whether under a tenth was freed, which allows for the error of sampling. The
// receiver may be nil.
func (f *Freed) isNothing() bool { return f != nil && 10*f.InUseBytes >= 9*f.AllocatedBytes }

// removerInVain fits if a janitor has run twice and removed members, and the size that it left
// still rose. One that removes none may only be waiting for them to age.
func removerInVain(f Facts) Answer {
	s, ok := first(f.sweepers(), func(s Sweeper) bool { return s.isJanitor() && s.Runs >= 2 && !s.Adds })
	if !ok || f.mayBeLimited() || !f.outgrewRemovals() || f.Window < 2*time.Minute {
		return Answer{}
	}
	return unbounded(fmt.Sprintf("%s; it ran %d times and removed some, and what it left behind still rose", s.describe(), s.Runs))
}

// outgrewRemovals reports whether members were leaving early in the window, so that
// nearly all of the growth came in spite of that.
func (f Facts) outgrewRemovals() bool {
	members := f.members()
	for i := 1; i < len(members); i++ {
		if members[i] < members[i-1] {
			return 4*(members.Last()-members[i-1]) >= 3*members.Rise()
		}
	}
	// Sweeps that are small beside the growth show only in a trace, which does not say since when.
	// A cache that follows a rise in the load has caught up within minutes.
	return f.sawRemovals() && f.Window >= 10*time.Minute
}

// slowConsumer is a queue that is read, but more slowly than it is written.
func slowConsumer(f Facts) Answer {
	if g := f.Structure.Goroutines; g != nil && g.Senders > 0 {
		return surely(unbounded("the channel's consumer stays behind, and nothing limits the senders"))
	}
	c, kind := f.Structure.Collection, kinds.Classify(f.Structure)
	if c == nil || kind.Kind != kinds.UnboundedChannel || f.mayBeLimited() || f.isUnread() {
		return Answer{}
	}
	switch {
	case f.hasRoom(Queue):
		return surely(unbounded("its consumer stays behind, and its capacity is too large to be a limit"))
	case c.Unlimited || c.Shape == snapshot.ShapeQueue:
		return surely(unbounded("its consumer stays behind, and the queue has no limit"))
	case (f.sawRemovals() || c.Chained) && f.Code != nil:
		return surely(unbounded("its consumer stays behind, and the code compares its length with no limit"))
	}
	return Answer{}
}

// sawNoRemoval reports whether a trace saw members come, and surely none go. Under a
// second it can have fallen between two bursts of a consumer.
func (f Facts) sawNoRemoval() bool {
	return f.Watch != nil && f.Watch.Traced >= time.Second && !f.Watch.Undecided && f.Watch.Added > 0 && !f.sawRemovals()
}

// brokenLimit fits if the size is far past a limit that should evict, and a trace saw no removal.
// Every new member should have caused one.
func brokenLimit(f Facts) Answer {
	const farPast = 2 // a batch or a race overshoots by less
	l, ok := first(f.limits(), func(l Limit) bool {
		return f.flawOf(l) == passed && l.Max.Name != "" && l.Effect == snapshot.LimitEvicts && l.PerSecond > 0 && l.Size.Value >= farPast*l.Max.Value
	})
	if !ok || !f.sawNoRemoval() || f.mayBeLimited() {
		return Answer{}
	}
	return unbounded(fmt.Sprintf("the code should remove members once %s reaches %s, but that is at %s and none has left",
		l.sizeName(), l.maxName(), l.level()))
}

// uncancelledContexts leave their parent only when they are cancelled. Those with a
// deadline have a timer, and adding one never cancels another.
func uncancelledContexts(f Facts) Answer {
	mayCancel := func(s Sweeper) bool { return s.Multiplies || s.Alarm != nil && s.Runs < 2 } // one that ran twice has had its chance
	if !f.Structure.Owner.Context || f.Plan == nil || f.Plan.Partial || !f.sawNoRemoval() || slices.ContainsFunc(f.sweepers(), mayCancel) {
		return Answer{}
	}
	return unbounded("none was cancelled in " + units.Duration(f.Watch.Traced) + " of tracing, and no deadline or timer will do it")
}

// idleRemovers fits if the program has removers, but none ran, no timer or goroutine leads to one,
// and no adder does.
func idleRemovers(f Facts) Answer {
	p := f.Plan
	if p == nil || f.Code == nil || p.Partial || p.AdderRemoves || len(p.Sweepers) > 0 || f.sawRemovals() || f.mayBeLimited() {
		return Answer{}
	}
	if p.Stopped != "" {
		return unbounded(p.Stopped + " would remove from it in a loop, but no goroutine runs that for it")
	}
	if !f.sawNoRemoval() {
		return Answer{}
	}
	return unbounded(fmt.Sprintf("%s can remove from it, but nothing did in %s of tracing, no timer leads there, and adding does not either",
		f.Code.Remover, units.Duration(f.Watch.Traced)))
}

func stayingGoroutines(f Facts) Answer {
	switch b := f.Blocked; {
	case b == nil || b.Ending+b.Waiting > b.Untimed+b.Ticking:
		return Answer{}
	case b.Ticking > b.Untimed:
		return unbounded("each goes round a loop with a ticker, until something tells it to end")
	}
	return unbounded("they are blocked with no timer or deadline to wake them")
}
