package spikes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Memory says what a spike was made of. It is empty where that is not known.
type Memory string

// The sorts of memory.
const (
	Live        Memory = "live"
	Garbage     Memory = "garbage"
	OutsideHeap Memory = "outside-heap"
)

// manyGoroutines in one piece of code are a crowd, and not one request with a few helpers.
const manyGoroutines = 8

func (s *Spike) say(format string, args ...any) {
	s.Evidence = append(s.Evidence, fmt.Sprintf(format, args...))
}

func (s *Spike) explain() {
	if stacks, ok := s.swollenStacks(); ok && s.top == nil {
		s.explainStacks(stacks)
	} else {
		s.explainHeap()
	}
	if s.Fatal && !s.OutOfMemory {
		s.say("the kernel counted no OOM kill, so the process exited, crashed, or was killed by something else")
	}
}

func (s *Spike) explainStacks(gain stackGain) {
	const deepBytes = 1 << 20 // thousands of frames, which takes recursion
	s.Memory, s.Holder = OutsideHeap, gain.function
	s.say("it was goroutine stacks: a snapshot inside it found %s more in those of %s", units.Bytes(gain.bytes), gain.function)
	if gain.bytes < deepBytes*gain.goroutines {
		s.Goroutines, s.Advice = gain.goroutines, limitCrowd(gain.function)
		s.say("%s more goroutines ran it than before", units.Count(gain.goroutines))
		return
	}
	s.Advice = "Bound the depth of the recursion, or of the input that drives it."
	if function := mostRepeated(gain.at.Goroutines); function != "" {
		s.say("the call that a stack repeated most was to %s", symbol.Short(function))
	}
}

func limitCrowd(function string) string {
	return "Limit how many run " + function + " at once, with a semaphore or a pool of workers, and queue or refuse the rest."
}

func (s *Spike) explainHeap() {
	if s.isInHeap() {
		s.Sites = joined(s.Heap.Sites, s.Target)
	} else if s.top != nil {
		s.Sites = joined(s.gainedSites(), s.Target)
	}
	s.weigh()
	s.nameFarLeaf()
	var crowded string
	if s.top != nil {
		s.Holder = s.holder()
	}
	if s.top != nil && len(s.Sites) > 0 {
		s.Goroutines, crowded = crowdOf(s.Sites[0].Stack, s.before, s.top)
	}
	if crowded = symbol.Short(crowded); s.Goroutines == 1 {
		s.say("1 goroutine was in %s", crowded)
	} else if s.Goroutines > 1 {
		s.say("%s goroutines were in %s at once", units.Count(s.Goroutines), crowded)
	}
	if s.Heap == nil {
		s.say("its RSS was polled every %s, so the peak may have been higher; %s", units.Duration(s.Poll), s.whyNoRecords())
	}
	s.Advice = s.advice(crowded)
}

// nameFarLeaf says what allocated, where the user's own call is so far above it that it may only be a router.
func (s *Spike) nameFarLeaf() {
	const farCalls = 10 // more than a call such as json.Marshal or io.ReadAll takes for a flat value
	if len(s.Sites) > 0 && names.OwnFrame(s.Sites[0].Stack, s.Target) >= farCalls {
		s.say("under that call, it was %s that allocated", symbol.Short(names.Leaf(s.Sites[0].Stack).Function))
	}
}

func (s *Spike) whyNoRecords() string {
	switch {
	case names.LanguageOf(s.Target).Managed:
		return "a JVM has no allocation records to read meanwhile"
	case len(s.Sites) > 0:
		return "the stacks are from a snapshot that fell inside it"
	}
	return "to read its stacks as it happens, leakhunt needs --pid, and a program that imports net/http/pprof"
}

// weigh tells live data from garbage, where the figures leave no doubt.
func (s *Spike) weigh() {
	switch h := s.Heap; {
	case s.top != nil:
		s.Memory = Live
		s.say("it was live data: a snapshot inside it found %s more in use than before", units.Bytes(s.gainOf(s.top)))
	case h == nil:
	case s.isOutsideHeap():
		s.Memory = OutsideHeap
		s.say("the Go heap gained only %s, so it was native memory, goroutine stacks, or pages that were allocated earlier", units.Bytes(h.TotalBytes))
	case !s.isInHeap():
		s.say("the heap gained %s, most of it from code that allocated no faster than usual", units.Bytes(h.TotalBytes))
	default:
		s.weighRecords(h)
	}
}

// weighRecords goes by what outlived a collection. That figure is two collections old, so live data that
// doubles at each shows only a quarter. Garbage that is made during a collection outlives it too, and can
// reach a third, but cannot take the heap beyond the collector's swing.
func (s *Spike) weighRecords(h *snapshot.HeapRise) {
	survived := float64(h.SurvivedBytes) / float64(h.UnusualBytes)
	turnedOver := h.AllocatedBytes > 2*h.UnusualBytes
	switch {
	case survived >= 0.4, survived >= 0.2 && !turnedOver:
		s.Memory = Live
		s.say("it was live data: at least %s of it outlived a collection", units.Bytes(h.SurvivedBytes))
	case turnedOver && (survived < 0.1 || survived < 0.33 && !s.isBeyondSwing()):
		s.Memory = Garbage
		s.say("it was mostly garbage that waited for the collector: this code allocated %s, and at most %s at a time outlived a collection",
			units.Bytes(h.AllocatedBytes), units.Bytes(h.SurvivedBytes))
	default:
		s.say("the collections that ran in it do not show whether it was live data or garbage")
	}
}

func (s *Spike) advice(crowded string) string {
	const bound = "Stream the data, or bound how much one request or batch may load"
	switch {
	case s.Memory == OutsideHeap:
		return "Look at what C code, mappings, new goroutines or a deep recursion did at that time."
	case s.Memory == Live && s.Goroutines >= manyGoroutines:
		return limitCrowd(crowded)
	case s.Memory == Live && s.Goroutines > 0:
		return bound + "."
	case s.Memory == Live:
		return bound + ". If many ran at once, limit how many may."
	case s.Memory == Garbage:
		return s.limitAdvice() + " Or allocate less here, as by reusing buffers."
	case names.LanguageOf(s.Target).Managed:
		return "Keep -Xmx well under the memory limit, and add -XX:+HeapDumpOnOutOfMemoryError: `leakhunt inspect` reads that dump."
	}
	return s.limitAdvice() + " If it still spikes, it is live data: " + strings.ToLower(bound) + "."
}

func (s *Spike) limitAdvice() string {
	switch m := s.limits; {
	case m.RuntimeLimitBytes > 0:
		return fmt.Sprintf("GOMEMLIMIT is %s: with less, the collector would run sooner.", units.Bytes(m.RuntimeLimitBytes))
	case m.LimitBytes > 0:
		return fmt.Sprintf("Set GOMEMLIMIT=%dMiB, nine tenths of the memory limit, so that the collector runs in time.", m.LimitBytes*9/10>>20)
	}
	return "Set GOMEMLIMIT a tenth under what the process may use, so that the collector runs in time."
}

// Headline completes a sentence such as "RSS spiked".
func (s *Spike) Headline() string {
	text := fmt.Sprintf("%s in %s", units.Span(s.FromBytes, s.PeakBytes), units.Duration(s.Climb()))
	if len(s.Sites) == 0 || s.Sites[0].Bytes < s.Bytes()/raisedParts {
		if s.Holder != "" {
			text += ", held by " + symbol.Short(s.Holder)
		}
		return text
	}
	// The function that allocates often serves the usual load too. Its caller tells them apart.
	stack := s.Sites[0].Stack
	own := max(0, names.OwnFrame(stack, s.Target))
	text += ", allocated by " + symbol.Short(stack[own].Function)
	isCaller := func(f *snapshot.Frame) bool {
		return f.Function != stack[own].Function && names.IsForeign(f)
	}
	if i := slices.IndexFunc(stack[own:], isCaller); i >= 0 {
		text += " <- " + symbol.Short(stack[own+i].Function)
	}
	return text
}
