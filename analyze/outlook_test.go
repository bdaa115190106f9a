package analyze

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// A scene is one snapshot of a young process whose map main.a.x gains 100 members, about
// 1 MB, a second. A test adds what a focused snapshot found.
type scene struct {
	*snapshot.Snapshot
	step, members int64
	x             *snapshot.Holder
	// others are further fields of main.app, and roots further roots.
	others, roots []*snapshot.Holder
	mechanisms    []snapshot.Mechanism
	schedules     []snapshot.Schedule
	sleepers      []snapshot.Sleepers
}

func play(set func(*scene)) []*snapshot.Snapshot {
	return snapshots(12, func(snapshot *snapshot.Snapshot, step int64) {
		s := &scene{Snapshot: snapshot, step: step}
		s.resize(100 * step)
		s.started(time.Minute)
		if set(s); s.Heap == nil {
			s.Graph = graphOf(append(s.roots, holder("g:main.app", 1, 64, append(s.others, s.x)...))...)
			s.Graph.Mechanisms, s.Graph.Schedules, s.Graph.Sleepers = s.mechanisms, s.schedules, s.sleepers
		}
	})
}

func (s *scene) resize(members int64) {
	s.members, s.x = members, container("main.a.x", snapshot.ShapeMap, "main.item", members)
}

func (s *scene) started(ago time.Duration) { s.Target.StartTime = epoch.Add(-ago) }

func (s *scene) elapsed() time.Duration { return s.Time.Sub(epoch) }

func (s *scene) reshape(kind snapshot.ShapeKind, capacity int64) {
	s.x.Shape.Kind, s.x.Shape.Capacity = kind, capacity
}

// buffer makes x a slice of bytes that fills an array which it has from the start.
func (s *scene) buffer(usedBytes, capacityBytes int64) {
	s.x = holder("main.a.x", 1, capacityBytes)
	s.x.Shape = &snapshot.Shape{Kind: snapshot.ShapeBytes, Count: 1, Length: usedBytes, Capacity: capacityBytes}
}

func focusOn(field *snapshot.Holder) snapshot.Focus {
	return snapshot.Focus{Path: []snapshot.Step{{Kind: snapshot.StepGlobal, Name: "main.app"}, field.Step}, Holder: 1}
}

func (s *scene) withoutRemover(field *snapshot.Holder, limits ...snapshot.Limit) {
	s.mechanisms = append(s.mechanisms, snapshot.Mechanism{Focus: focusOn(field), Limits: limits})
}

// removable gives a field the remover main.drop.
func (s *scene) removable(field *snapshot.Holder, plan snapshot.Schedule, limits ...snapshot.Limit) {
	plan.Focus = focusOn(field)
	s.mechanisms = append(s.mechanisms, snapshot.Mechanism{Focus: plan.Focus, Removers: []snapshot.Stack{stack("main.drop")}, Limits: limits})
	s.schedules = append(s.schedules, plan)
}

// limitOf compares the length with a field.
func (s *scene) limitOf(most int64) snapshot.Limit {
	return snapshot.Limit{
		Size: snapshot.Quantity{Kind: snapshot.QuantityLength, Value: s.members}, Effect: snapshot.LimitEvicts, Stack: stack("main.put"),
		Max: snapshot.Quantity{Kind: snapshot.QuantityField, Name: "main.a.max", Value: most},
	}
}

// budgetOf compares a counter with a field, of which a snapshot has only the share.
func (s *scene) budgetOf(used, most int64) snapshot.Limit {
	l := s.limitOf(snapshot.ShareParts)
	l.Size = snapshot.Quantity{Kind: snapshot.QuantityField, Name: "main.a.used", Value: snapshot.ShareParts * used / most}
	l.Share, l.Undercharges = true, 8*used < s.x.Bytes
	return l
}

func (s *scene) limited(l snapshot.Limit) { s.removable(s.x, snapshot.Schedule{AdderRemoves: true}, l) }

func (s *scene) swept(by ...snapshot.Sweeper) { s.removable(s.x, snapshot.Schedule{Sweepers: by}) }

func sweeper(count int64, state snapshot.State, alarm *snapshot.Alarm) snapshot.Sweeper {
	sleepers := snapshot.Sleepers{Function: "main.tidy", Count: count, State: state, Alarm: alarm, Loops: state != snapshot.StateOther}
	return snapshot.Sweeper{Sleepers: sleepers, Remover: "main.drop"}
}

// janitor has a ticker that was started a second before the first snapshot.
func (s *scene) janitor(period time.Duration) snapshot.Sweeper {
	due := period - (s.elapsed()+time.Second)%period
	return sweeper(1, snapshot.StateReceive, &snapshot.Alarm{Due: due, LastDue: due, Period: period})
}

// lifetimes are those of members that have come since the first snapshot.
func (s *scene) lifetimes(each time.Duration) *snapshot.Alarm {
	return &snapshot.Alarm{Due: each - s.elapsed(), LastDue: each}
}

func (s *scene) traced(removed, undecided int64) {
	trace := snapshot.Trace{Focus: new(focusOn(s.x)), Duration: time.Second, Undecided: undecided}
	trace.Added = []snapshot.TracedStack{{Stack: stack("main.put main.main"), Count: 100 + removed}}
	if removed > 0 {
		trace.Removed = []snapshot.TracedStack{{Stack: stack("main.drop main.main"), Count: removed}}
	}
	s.Traces = []snapshot.Trace{trace}
}

// blocked makes goroutines grow in place of the map.
func (s *scene) blocked(state snapshot.State, alarm *snapshot.Alarm, loops bool) {
	s.resize(100)
	s.roots = []*snapshot.Holder{holder("go:main.wait", 100*s.step, mib*s.step)}
	s.sleepers = []snapshot.Sleepers{{Function: "main.wait", Count: 100 * s.step, State: state, Alarm: alarm, Loops: loops}}
}

// beside adds a second map, main.b.y, whose members are of another type.
func (s *scene) beside(members int64) *snapshot.Holder {
	y := holder("main.b.y", 1, 8*members, holder("[]", members, 1000*members))
	y.Shape = &snapshot.Shape{Kind: snapshot.ShapeMap, Element: "main.other", Count: 1, Length: members}
	s.others = append(s.others, y)
	return y
}

// outcome is the verdict, and then each suspect's holder, confidence, outlook and bound.
func outcome(r *Result) string {
	text := string(r.Verdict)
	for _, s := range r.Suspects {
		text += "; " + strings.TrimSpace(fmt.Sprint(s.Holder, " ", s.Confidence, " ", s.Outlook))
		if s.Bound != nil {
			text += " by " + s.Bound.By
		}
	}
	return text
}

const (
	sureLeak    = "leak; main.a.x high unbounded"
	unstopped   = "leak; main.a.x medium unbounded"
	likelyLeak  = "leak; main.a.x medium unknown"
	untilItsDue = "inconclusive; main.a.x low bounded by time"
)

var outlookCases = map[string]struct {
	want, evidence string
	set            func(*scene)
}{
	"no focus":                 {likelyLeak, "its code was not read", func(*scene) {}},
	"no remover":               {likelyLeak, "and no code that removes", func(s *scene) { s.withoutRemover(s.x) }},
	"no remover, but removals": {likelyLeak, "is not known", func(s *scene) { s.withoutRemover(s.x); s.traced(5, 0) }},

	"a limit on the length": {"no-leak; main.a.x low bounded by count", "reaches main.a.max (5,000)", func(s *scene) { s.limited(s.limitOf(5000)) }},
	"a budget of bytes": {"no-leak; main.a.x low bounded by bytes", "once main.a.used", func(s *scene) {
		s.limited(s.budgetOf(10_000*s.members, 64*mib))
	}},
	"a limit that refuses": {"no-leak; main.a.x low bounded by count", "adds no more", func(s *scene) {
		l := s.limitOf(5000)
		l.Effect = snapshot.LimitRefuses
		s.withoutRemover(s.x, l)
	}},
	"a limit beyond the memory limit": {"leak; main.a.x medium bounded by count", "beyond the memory limit of 32", func(s *scene) {
		s.limited(s.limitOf(5000))
		s.Memory.RuntimeLimitBytes = 32 * mib
	}},
	"a limit that leaves the collector no room": {"leak; main.a.x medium bounded by count", "without GOMEMLIMIT", func(s *scene) {
		s.limited(s.limitOf(5000))
		s.Memory.LimitBytes = 64 * mib
	}},
	"a limit that evictions keep it just over": {"no-leak; main.a.x low bounded by count", "is now at 1,200", func(s *scene) {
		s.limited(s.limitOf(1190))
		s.traced(5*(s.step/12), 0)
	}},
	"a limit that is far behind": {unstopped, "none has left", func(s *scene) { s.limited(s.limitOf(500)); s.traced(0, 0) }},
	"a limit beyond any machine": {"leak; main.a.x medium bounded by count", "likely to get", func(s *scene) { s.limited(s.limitOf(1e8)) }},
	"a limit that means none":    {likelyLeak, "which is no limit", func(s *scene) { s.limited(s.limitOf(math.MaxInt32)) }},
	"a limit of zero":            {likelyLeak, "which is no limit", func(s *scene) { s.limited(s.limitOf(0)) }},
	"a limit that moves":         {likelyLeak, "could not tell when it does", func(s *scene) { s.limited(s.limitOf(2 * s.members)) }},
	"a limit that is passed":     {likelyLeak, "but is past it", func(s *scene) { s.limited(s.limitOf(500)) }},
	"a counter that stands":      {likelyLeak, "stays at 0.14% of that limit", func(s *scene) { s.limited(s.budgetOf(7, 5000)) }},
	"a budget that undercharges": {likelyLeak, "only a small part", func(s *scene) { s.limited(s.budgetOf(16*s.members, mib)) }},
	"a limit that can be stepped over": {likelyLeak, "step over it", func(s *scene) {
		l := s.budgetOf(10_000*s.members, 64*mib)
		l.Exact = true
		s.limited(l)
	}},
	"a limit that is bypassed": {likelyLeak, "some of the code that adds does not", func(s *scene) {
		l := s.limitOf(5000)
		l.Partial, l.Effect = true, snapshot.LimitRefuses
		s.withoutRemover(s.x, l)
	}},
	"a constant": {likelyLeak, "may be a limit", func(s *scene) {
		l := s.limitOf(0)
		l.Max = snapshot.Quantity{Kind: snapshot.QuantityConstant, Value: 5000}
		s.limited(l)
	}},

	"a small channel": {"no-leak; main.a.x low bounded by capacity", "room for only 1,500", func(s *scene) { s.reshape(snapshot.ShapeChannel, 1500) }},
	"a small channel that nothing reads": {likelyLeak, "nothing was found that receives", func(s *scene) {
		s.reshape(snapshot.ShapeChannel, 1500)
		s.withoutRemover(s.x)
	}},
	"a small channel whose reader was never started": {unstopped, "no goroutine runs that", func(s *scene) {
		s.reshape(snapshot.ShapeChannel, 1500)
		s.removable(s.x, snapshot.Schedule{Stopped: "main.tidy"})
	}},
	"a huge channel": {sureLeak, "too large to be a limit", func(s *scene) { s.reshape(snapshot.ShapeChannel, 1e6) }},
	"a queue":        {sureLeak, "the queue has no limit", func(s *scene) { s.reshape(snapshot.ShapeQueue, 0) }},
	"an array": {"inconclusive; main.a.x low bounded by capacity", "fixed length", func(s *scene) {
		s.x.Objects, s.x.Shape = 0, nil
	}},
	"reserved slots": {"inconclusive; main.a.x low bounded by capacity", "room for 5,000 members", func(s *scene) {
		s.reshape(snapshot.ShapeSlice, 5000)
	}},
	"a reserved buffer": {"no-leak; main.a.x low bounded by capacity", "takes no more memory", func(s *scene) {
		s.buffer(mib*s.step, 16*mib)
		s.removable(s.x, snapshot.Schedule{AdderRemoves: true})
	}},
	"a reserved buffer that nothing is set to empty": {"inconclusive; main.a.x low bounded by capacity", "takes no more memory", func(s *scene) {
		s.buffer(mib*s.step, 16*mib)
		s.swept()
	}},
	"a small channel whose consumer is stuck": {"inconclusive; main.a.x low bounded by capacity", "room for only", func(s *scene) {
		s.reshape(snapshot.ShapeChannel, 1500)
		s.swept(sweeper(1, snapshot.StateLock, nil))
	}},
	"the rest of a buffer": {"inconclusive; main.a.x low bounded by capacity", "emptied or enlarged", func(s *scene) {
		s.buffer(mib*(40+s.step), 64*mib)
	}},

	"a timer for each member": {untilItsDue, "each member has a timer that leads to main.drop", func(s *scene) {
		s.swept(sweeper(s.members, snapshot.StateOther, s.lifetimes(time.Minute)))
	}},
	"timers that are a day off": {likelyLeak, "the newest is", func(s *scene) {
		s.swept(sweeper(s.members, snapshot.StateOther, s.lifetimes(24*time.Hour)))
	}},
	"timers that are a day off, and a janitor that is due": {likelyLeak, "the newest is", func(s *scene) {
		own := sweeper(s.members, snapshot.StateOther, s.lifetimes(24*time.Hour))
		own.Function = "main.expire"
		s.swept(own, s.janitor(time.Minute))
	}},
	"members that expire in a month, and a janitor that is due": {likelyLeak, "the first is 30 d", func(s *scene) {
		janitors := []snapshot.Sweeper{s.janitor(time.Minute)}
		s.removable(s.x, snapshot.Schedule{Sweepers: janitors, Expiring: s.members, Expiry: s.lifetimes(30 * 24 * time.Hour)})
	}},
	"a quarter of an hour's worth, and no remover": {sureLeak, "its size is 15 min of such growth", func(s *scene) {
		s.started(15 * time.Minute)
		s.resize(s.members + 90_000)
		s.withoutRemover(s.x)
	}},
	"a quarter of an hour's worth of what turns over": {likelyLeak, "is not known", func(s *scene) {
		s.started(15 * time.Minute)
		s.resize(s.members + 90_000)
		s.swept()
		s.traced(5, 0)
	}},
	"timers for some members": {likelyLeak, "only some members", func(s *scene) {
		s.swept(sweeper(s.members/2, snapshot.StateOther, s.lifetimes(time.Minute)))
	}},
	"a janitor that is due": {untilItsDue, "is next due in 48", func(s *scene) { s.swept(s.janitor(time.Minute)) }},
	"a janitor that is due too late": {"leak; main.a.x medium bounded by time", "beyond the memory limit of 32", func(s *scene) {
		s.swept(s.janitor(time.Minute))
		s.Memory.RuntimeLimitBytes = 32 * mib
	}},
	"the adder's own loop, seen once": {likelyLeak, "is not known", func(s *scene) {
		if loop := sweeper(1, snapshot.StateSleep, &snapshot.Alarm{}); s.step == 12 {
			loop.Adds = true
			s.swept(loop)
		}
	}},
	"a janitor that takes nothing": {likelyLeak, "has removed nothing so far", func(s *scene) { s.swept(s.janitor(3 * time.Second)) }},
	"members that are too young": {untilItsDue, "each member has a time to expire", func(s *scene) {
		janitors := []snapshot.Sweeper{s.janitor(3 * time.Second)}
		s.removable(s.x, snapshot.Schedule{Sweepers: janitors, Expiring: s.members, Expiry: s.lifetimes(time.Minute)})
	}},
	"members that are past their time": {likelyLeak, "has removed nothing so far", func(s *scene) {
		janitors := []snapshot.Sweeper{s.janitor(3 * time.Second)}
		s.removable(s.x, snapshot.Schedule{Sweepers: janitors, Expiring: 100, Expiry: s.lifetimes(time.Minute)})
	}},
	"an idle timeout": {likelyLeak, "put off again and again", func(s *scene) {
		s.swept(sweeper(1, snapshot.StateSelect, &snapshot.Alarm{Due: time.Minute, LastDue: time.Minute}))
	}},
	"a janitor that has just begun": {untilItsDue, "only just begun", func(s *scene) {
		s.swept(s.janitor(3 * time.Second))
		s.traced(5*(s.step/11), 0)
	}},
	"members that are renewed": {likelyLeak, "renewed again and again", func(s *scene) {
		janitors := []snapshot.Sweeper{s.janitor(time.Minute)}
		s.removable(s.x, snapshot.Schedule{Sweepers: janitors, Expiring: s.members, Expiry: &snapshot.Alarm{Due: time.Minute, LastDue: time.Minute}})
	}},
	"a janitor that is due, after hours of growth": {sureLeak, "of such growth", func(s *scene) {
		s.started(3 * time.Hour)
		s.resize(s.members + 720_000)
		s.swept(s.janitor(time.Minute))
	}},
	"a janitor that runs in vain": {sureLeak, "what it left behind still rose", func(s *scene) {
		s.Time = epoch.Add(time.Duration(s.step) * time.Minute)
		s.swept(s.janitor(3 * time.Second))
		s.traced(5, 0)
	}},
	"the same in a short window": {likelyLeak, "has left the growth standing", func(s *scene) {
		s.started(72 * time.Hour)
		s.swept(s.janitor(3 * time.Second))
		s.traced(5, 0)
	}},
	"a stuck remover":               {unstopped, "has been blocked (lock)", func(s *scene) { s.swept(sweeper(1, snapshot.StateLock, nil)) }},
	"a remover that waits for work": {likelyLeak, "is not known", func(s *scene) { s.swept(sweeper(1, snapshot.StateReceive, nil)) }},
	"a janitor that was never started": {unstopped, "no goroutine runs that", func(s *scene) {
		s.removable(s.x, snapshot.Schedule{Stopped: "main.tidy"})
	}},
	"a search that was cut short": {likelyLeak, "is not known", func(s *scene) {
		s.removable(s.x, snapshot.Schedule{Stopped: "main.tidy", Partial: true})
	}},
	"a remover that never ran": {unstopped, "no timer or adder was found", func(s *scene) { s.swept(); s.traced(0, 0) }},
	"the same after a quarter of an hour": {sureLeak, "call it; its size is 15 min of such growth", func(s *scene) {
		s.started(15 * time.Minute)
		s.resize(s.members + 90_000)
		s.swept()
		s.traced(0, 0)
	}},
	"the same without a trace": {likelyLeak, "is not known", func(s *scene) { s.swept() }},
	"a trace that is in doubt": {likelyLeak, "is not known", func(s *scene) { s.swept(); s.traced(0, 1) }},
	"an adder that can remove": {likelyLeak, "could not tell when it does", func(s *scene) {
		s.removable(s.x, snapshot.Schedule{AdderRemoves: true})
		s.traced(0, 0)
	}},

	"an hour in view": {sureLeak, "it has grown for", func(s *scene) { s.Time = epoch.Add(time.Duration(s.step) * 10 * time.Minute) }},
	"an hour's worth": {sureLeak, "of such growth", func(s *scene) { s.started(3 * time.Hour); s.resize(s.members + 720_000) }},
	"a day's worth, loaded at once": {likelyLeak, "is not known", func(s *scene) {
		s.started(3 * time.Hour)
		s.resize(s.members + 8_640_000)
	}},
	"profiles alone": {"leak; medium unknown", "freed next to nothing", func(s *scene) { s.Heap = heapOf(site("main.put", 4*mib*s.step)) }},
	"goroutines that can never wake": {"leak; main.wait high unbounded", "", func(s *scene) {
		s.Heap = heapOf(site("main.put", mib))
		s.Goroutines = []snapshot.GoroutineGroup{{Stack: stack("runtime.chanrecv main.wait"), Count: 100 * s.step, State: snapshot.StateReceive}}
		s.LeakedGoroutines = s.Goroutines
	}},

	"goroutines with no timer":       {"leak; main.wait medium unbounded", "no timer or deadline", func(s *scene) { s.blocked(snapshot.StateReceive, nil, true) }},
	"goroutines that await an event": {"leak; main.wait medium unknown", "no deadline was found", func(s *scene) { s.blocked(snapshot.StateReceive, nil, false) }},
	"goroutines that try again": {"leak; main.wait medium unknown", "no deadline was found", func(s *scene) {
		s.blocked(snapshot.StateSelect, &snapshot.Alarm{Due: time.Second, LastDue: time.Minute}, true)
	}},
	"goroutines that tick": {"leak; main.wait medium unbounded", "round a loop", func(s *scene) {
		s.blocked(snapshot.StateSelect, s.janitor(time.Second).Alarm, true)
	}},
	"goroutines with a deadline": {"inconclusive; main.wait low bounded by time", "a timer or a deadline", func(s *scene) {
		s.blocked(snapshot.StateSelect, s.lifetimes(time.Minute), false)
	}},
	"goroutines on the network": {"leak; main.wait medium unknown", "goroutines run main.wait", func(s *scene) { s.blocked(snapshot.StateIO, nil, true) }},

	"an index that evictions forget": {"leak; main.b.y medium unknown; main.a.x low bounded by count", "no code that removes", func(s *scene) {
		s.limited(s.limitOf(5000))
		s.withoutRemover(s.beside(s.members))
	}},
	"an index whose remover evictions do not reach": {"leak; main.b.y medium unknown; main.a.x low bounded by count", "is not known", func(s *scene) {
		s.limited(s.limitOf(5000))
		s.removable(s.beside(s.members), snapshot.Schedule{})
	}},
	"an index that evictions reach": {"inconclusive; main.b.y low bounded by count; main.a.x low bounded by count", "loses them with it", func(s *scene) {
		s.limited(s.limitOf(5000))
		s.removable(s.beside(s.members), snapshot.Schedule{AdderRemoves: true})
	}},
	"a small leak beside a large cache": {"leak; main.b.y medium unknown; main.a.x low bounded by time", "no code that removes", func(s *scene) {
		s.resize(5 * s.members)
		s.swept(s.janitor(time.Minute))
		s.withoutRemover(s.beside(70 * s.step))
	}},
}

func TestTheOutlookDecidesTheVerdict(t *testing.T) {
	for name, test := range outlookCases {
		t.Run(name, func(t *testing.T) {
			r := Analyze(play(test.set), Options{})
			if got := outcome(r); got != test.want || !strings.Contains(strings.Join(r.Suspects[0].Evidence, "\n"), test.evidence) {
				t.Fatalf("got %q, want %q with %q: %+v", got, test.want, test.evidence, r.Suspects)
			}
			if isLikely := r.Verdict == Leak && r.Suspects[0].Confidence != High; strings.HasPrefix(r.Summary, "likely") != isLikely {
				t.Errorf("the summary is %q", r.Summary)
			}
		})
	}
}

func TestABoundSaysHowLargeAndHowSoon(t *testing.T) {
	const memberBytes = 10_248
	for name, test := range map[string]struct {
		bound     Bound
		lookAgain bool
	}{
		"a limit on the length":      {Bound{By: "count", Field: "main.a.max", Bytes: 5000 * memberBytes, Seconds: 38}, false},
		"a janitor that is due":      {Bound{By: "time", Field: "main.drop", Seconds: 48}, true},
		"members that are too young": {Bound{By: "time", Field: "main.drop", Seconds: 51}, true},
	} {
		r := Analyze(play(outlookCases[name].set), Options{})
		if r.Suspects[0].Bound == nil {
			t.Fatalf("%s: no bound", name)
		}
		got, want := *r.Suspects[0].Bound, test.bound
		if math.Abs(float64(got.Bytes-want.Bytes)) < memberBytes {
			got.Bytes = want.Bytes
		}
		isAwaited := len(plumbing.Of(r).Awaits) > 0 && plumbing.Of(r).Awaits[0].In == time.Duration(want.Seconds)*time.Second
		if got != want || !isAwaited || hasNote(r, "look-again") != test.lookAgain {
			t.Errorf("%s: bound %+v, awaits %+v, notes %v", name, got, plumbing.Of(r).Awaits, r.Notes)
		}
	}
}

func TestASavedCaptureHasTheSameOutlook(t *testing.T) {
	// Between them, these have every kind of fact that a focused snapshot saves.
	for _, name := range []string{"an index that evictions forget", "members that are too young", "a remover that never ran", "goroutines that tick"} {
		dir, live := filepath.Join(t.TempDir(), "capture"), play(outlookCases[name].set)
		w, err := snapfile.Create(dir)
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range live {
			err = errors.Join(err, w.Add(s))
		}
		if err = errors.Join(err, w.Close()); err != nil {
			t.Fatal(err)
		}
		saved, err := snapfile.Open(dir, snapfile.Limits{})
		want, _ := json.Marshal(Analyze(live, Options{}))
		if got, _ := json.Marshal(Analyze(saved, Options{})); err != nil || string(got) != string(want) {
			t.Errorf("%s: %v\n got %s\nwant %s", name, err, got, want)
		}
	}
}

func TestASuspectNamesTheRulesThatJudgedIt(t *testing.T) {
	for name, want := range map[string]Rules{
		"a limit on the length": {Kind: "collection", Outlook: "limit"},
		"no focus":              {Kind: "collection", Outlook: "default"},
	} {
		if got := Analyze(play(outlookCases[name].set), Options{}).Suspects[0].Rules; got != want {
			t.Errorf("%s: rules %+v, want %+v", name, got, want)
		}
	}
}

func TestAFieldThatIsSetOnceInAFixedSetOfObjectsMayStop(t *testing.T) {
	for name, test := range map[string]struct {
		bytesEach func(step int64) int64
		want      Verdict
	}{
		"each is filled on first use": {func(int64) int64 { return 4000 }, Inconclusive},
		"each goes on growing":        {func(step int64) int64 { return 4000 * step }, Leak},
	} {
		r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
			rendered := holder("main.Page.rendered", 100*step, 100*step*test.bytesEach(step))
			s.Graph = app(holder("main.App.pages", 1, 8, holder("[]", 2000, 48000, rendered)))
		}), Options{})
		top := r.Suspects[0]
		if r.Verdict != test.want || top.Holder != "main.Page.rendered" || test.want == Inconclusive && top.Bound.Seconds != 8 {
			t.Errorf("%s: %s; %+v", name, r.Summary, top)
		}
	}
}

// Only large buffers have a shape, so their count is not that of the objects in which the field is set.
func TestBuffersThatAreAllSetAndBecomeLargeAreNotExpectedToStop(t *testing.T) {
	r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
		scratch := holder("main.Page.scratch", 2000, 100*step*40_000)
		scratch.Shape = &snapshot.Shape{Kind: snapshot.ShapeBytes, Count: 100 * step, Length: scratch.Bytes}
		s.Graph = app(holder("main.App.pages", 1, 8, holder("[]", 2000, 48000, scratch)))
	}), Options{})
	if top := r.Suspects[0]; r.Verdict != Leak || top.Bound != nil {
		t.Errorf("%s; %+v", r.Summary, top)
	}
}
