package analyze

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/symbol"
	"github.com/leakhunt/leakhunt/internal/units"
	"github.com/leakhunt/leakhunt/profile"
)

const (
	// A server's goroutines come and go by the handful with its connections.
	leastGoroutines = 10
	// Two snapshots cannot show that they stay, so many more are asked for.
	leastBriefGoroutines = 100
	// Go's smallest stack, assumed when the runtime's figure is missing.
	leastStackBytes = 2 << 10
)

// A crowd is the goroutines that were started with one function.
type crowd struct {
	*finding
	// function is the full name.
	function string
	count    series
	// commonest is the stack and state that gained most.
	commonest profile.GoroutineGroup
	// members are the short names of this crowd and of those that joined it.
	members []string
	// top is their place in the holder tree, if there is a graph.
	top *cell
}

func (w *window) judgeGoroutines(count series) trend {
	if w.size() < shapePoints {
		return w.curve(count).judge(leastBriefGoroutines)
	}
	t := w.curve(count).judge(leastGoroutines)
	if t.grade == unclear && count.rise() < leastBriefGoroutines {
		return trend{}
	}
	return t
}

// findCrowds returns the growing groups in the goroutine profiles, sized by
// their stacks.
func findCrowds(w *window) []*crowd {
	counts := make(map[*profile.Snapshot]map[string]int64, w.size())
	for _, s := range w.snapshots {
		counts[s] = countByEntry(s.Goroutines)
	}
	proved := countByEntry(w.last().LeakedGoroutines)
	functions := maps.Clone(proved)
	maps.Copy(functions, counts[w.last()])

	var crowds []*crowd
	for _, function := range slices.Sorted(maps.Keys(functions)) {
		count, ok := w.measure(func(s *profile.Snapshot) (int64, bool) { return counts[s][function], s.Goroutines != nil })
		if !ok {
			count, _ = w.measure(func(s *profile.Snapshot) (int64, bool) { return countByEntry(s.LeakedGoroutines)[function], true })
		}
		t := w.judgeGoroutines(count)
		alone := w.size() == 1 && (count.last() >= 10*leastBriefGoroutines || proved[function] >= leastGoroutines)
		if t.grade == level && !alone {
			continue
		}
		c := newCrowd(w, function, count, t)
		for i, n := range count {
			c.bytes[i] = n * stackBytesEach(w.last())
		}
		crowds = append(crowds, c)
	}
	return crowds
}

func newCrowd(w *window, function string, count series, t trend) *crowd {
	name := symbol.Short(function)
	c := &crowd{
		finding:  &finding{kind: GoroutineLeak, trend: t, bytes: w.zeros(), holder: name, path: []string{name}},
		function: function, count: count, members: []string{name},
	}
	var provedCount int64
	for _, g := range slices.Concat(w.last().Goroutines, w.last().LeakedGoroutines) {
		if entry := entryFunction(g.Stack); symbol.Short(entry) == name && g.Count > c.commonest.Count {
			c.function, c.commonest = entry, g
		}
	}
	for _, g := range w.last().LeakedGoroutines {
		if symbol.Short(entryFunction(g.Stack)) == name {
			provedCount += g.Count
		}
	}
	c.note("%s %s run %s%s", span(count), goroutinesWord(w.target), name, c.whereBlocked(w.target))
	if total, ok := w.measure(func(s *profile.Snapshot) (int64, bool) { return countGoroutines(s), s.Goroutines != nil }); ok && w.offsets(total, count) {
		c.doubt()
	}
	if provedCount > 0 {
		c.note("the runtime has proved that %s of them can never wake", units.Count(provedCount))
		if provedCount >= leastGoroutines {
			c.atLeast = Medium
		}
	}
	if c.advice = goroutineAdvice[name]; c.advice == "" && c.commonest.State == profile.StateLock {
		c.advice = lockAdvice
	}
	return c
}

func goroutinesWord(target profile.Target) string {
	if isJVM(target) {
		return "threads"
	}
	return "goroutines"
}

func (c *crowd) whereBlocked(target profile.Target) string {
	g := c.commonest
	if len(g.Stack) == 0 {
		return ""
	}
	at := ownFrame(g.Stack, target)
	if at < 0 {
		at = slices.IndexFunc(g.Stack, func(f *profile.Frame) bool { return f.Function == leafFunction(g.Stack) })
	}
	if g.State == profile.StateOther {
		return "; most are at " + position(g.Stack[at])
	}
	return "; most are blocked (" + string(g.State) + ") at " + position(g.Stack[at])
}

func countByEntry(groups []profile.GoroutineGroup) map[string]int64 {
	counts := map[string]int64{}
	for _, g := range groups {
		counts[entryFunction(g.Stack)] += g.Count
	}
	return counts
}

func countGoroutines(s *profile.Snapshot) int64 {
	var n int64
	for _, g := range s.Goroutines {
		n += g.Count
	}
	return n
}

func stackBytesEach(s *profile.Snapshot) int64 {
	return max(leastStackBytes, s.Memory.StackBytes/max(countGoroutines(s), 1))
}

// mergeCrowds joins groups of one package that gain members together, such as
// the reader and writer of each connection.
func mergeCrowds(crowds []*crowd) []*crowd {
	slices.SortFunc(crowds, func(a, b *crowd) int { return byGrowth(a.finding, b.finding) })
	var merged []*crowd
	for _, c := range crowds {
		i := slices.IndexFunc(merged, func(m *crowd) bool {
			return packageOf(symbol.Short(m.function)) == packageOf(symbol.Short(c.function)) && m.kind == c.kind && sameGain(m.count, c.count)
		})
		if i < 0 {
			merged = append(merged, c)
			continue
		}
		m := merged[i]
		// The end of a connection whose fault is known is the one to name.
		if m.advice == "" && c.advice != "" {
			m, c, merged[i] = c, m, c
		}
		m.absorb(c.finding)
		m.retainedBytes = nil // they keep each other's memory alive
		m.members = append(m.members, c.members...)
		m.note("as many run %s", c.holder)
	}
	return merged
}

// sameGain reports whether two counts gain one for one, within a tenth.
func sameGain(a, b series) bool {
	return a.inStep(b) && 10*min(a.rise(), b.rise()) >= 9*max(a.rise(), b.rise())
}

// joinCrowds makes one finding of goroutines and the heap growth that goes with
// them. Profiles cannot show that a goroutine holds an object, so this asks for
// a few objects for each new goroutine, in step.
func joinCrowds(crowds []*crowd, groups []*siteGroup) []*finding {
	var findings []*finding
	// The runtime's records come first, before another group takes their crowd.
	var records, others []*siteGroup
	for _, g := range groups {
		if strings.HasPrefix(leafFunction(g.tracks[0].stack), "runtime.") {
			records = append(records, g)
		} else {
			others = append(others, g)
		}
	}
	for at, g := range slices.Concat(records, others) {
		main, runtimeOwn := g.tracks[0], at < len(records)
		i := slices.IndexFunc(crowds, func(c *crowd) bool {
			each := float64(main.objects[1]-main.objects[0]) / float64(max(c.count.rise(), 1))
			// Across packages, only one object for one goroutine is no coincidence.
			return c.count.inStep(g.bytes) && (runtimeOwn || each >= 0.5 && (each <= 1.5 || each <= 4 && c.inPackageOf(main.stack)))
		})
		switch {
		case i < 0:
			findings = append(findings, g.finding)
		case runtimeOwn:
			crowds[i].absorb(g.finding)
		case !g.kind.specific() && (crowds[i].inPackageOf(main.stack) || crowds[i].bytes.rise() > g.bytes.rise()/2):
			crowds[i].absorb(g.finding)
			if !crowds[i].carries(main.stack) {
				crowds[i].atMost = cmp.Or(crowds[i].atMost, Medium)
			}
			crowds[i].note("memory from %s grows in step with them and is counted here, though only --pid can show that they hold it", symbol.Short(leafFunction(main.stack)))
		default:
			g.absorb(crowds[i].finding)
			g.note("goroutines grow in step with it, and are counted here: %s", crowds[i].evidence[0])
			findings, crowds = append(findings, g.finding), slices.Delete(crowds, i, i+1)
		}
	}
	for _, c := range crowds {
		findings = append(findings, c.finding)
	}
	return findings
}

// carries reports whether there is more than timing to say that the goroutines
// hold memory: they allocated it, a library did for them, or they are senders.
func (c *crowd) carries(stack profile.Stack) bool {
	return c.commonest.State == profile.StateSend || entryFunction(stack) == c.function ||
		packageOf(c.function) != "main" && c.inPackageOf(stack)
}

func (c *crowd) inPackageOf(stack profile.Stack) bool {
	return slices.ContainsFunc(stack, func(f *profile.Frame) bool { return packageOf(f.Function) == packageOf(c.function) })
}

// nameProfileKind calls blocked senders a backlog when their code says so. A
// profile does not show whether they share one channel.
func (c *crowd) nameProfileKind() {
	if c.commonest.State != profile.StateSend || c.atLeast != "" {
		return
	}
	for _, f := range c.commonest.Stack {
		if kindOfCall(f.Function) == UnboundedChannel {
			c.kind, c.advice = UnboundedChannel, senderAdvice
			c.note("the kind is judged by names: the senders are blocked in %s", symbol.Short(f.Function))
			return
		}
	}
}
