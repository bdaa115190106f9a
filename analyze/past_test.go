package analyze

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

const day = 24 * time.Hour

// An aged scene is of a process that has run for three days. Its map has 10,000 members, about 100 MB, and stands.
type aged struct {
	*scene
	snapshot.Past
}

// looks builds n snapshots, three seconds apart. The members' past goes to the map, or to goroutines if there are any.
func looks(n int, set func(*aged)) []*snapshot.Snapshot {
	var pasts []snapshot.Past
	all := play(func(s *scene) {
		a := &aged{scene: s}
		s.Time = epoch.Add(3 * s.elapsed())
		s.started(3 * day)
		s.resize(10_000)
		set(a)
		pasts = append(pasts, a.Past)
	})
	for i, s := range all {
		rows := s.Graph.Fields
		at := slices.IndexFunc(rows, func(row *snapshot.FieldUsage) bool { return row.Kind == snapshot.StepGoroutine })
		if at < 0 {
			at = slices.IndexFunc(rows, func(row *snapshot.FieldUsage) bool { return row.Name == "x" && row.Depth == 0 })
		}
		rows[at].Past = &pasts[i]
	}
	return all[:n]
}

// dated spreads the members evenly over ten steps, from some time before the first snapshot.
func (a *aged) dated(field string, ago, step time.Duration) {
	a.Dates = append(a.Dates, snapshot.Dates{Field: field, From: epoch.Add(-ago), Step: step, Members: slices.Repeat([]int64{a.members / 10}, 10)})
}

func (a *aged) allItsLife(field string) { a.dated(field, 3*day, 3*day/10) }

// finished closes 9,000 members. leaving is how many of the marked ones are replaced in each step.
func (a *aged) finished(leaving int64) {
	a.Finished = &snapshot.Finished{Members: 9000, Stream: snapshot.StreamSocket}
	for i := range int64(128) {
		a.Finished.Marks = append(a.Finished.Marks, uint32(a.step*leaving+i))
	}
}

func (a *aged) wastes(by snapshot.WasteCause, bytes int64) { a.AddWaste(by, bytes) }

func (a *aged) neverRemoved() {
	a.mechanisms = []snapshot.Mechanism{{Focus: focusOn(a.x), Adders: []snapshot.Stack{stack("main.put")}}}
}

func (a *aged) goroutines(count, stuck int64) {
	a.resize(100)
	a.roots, a.Stuck = []*snapshot.Holder{holder("go:main.wait", count, 100*count)}, stuck
}

func (a *aged) inBursts() {
	a.Dates = []snapshot.Dates{{Field: "made", From: epoch.Add(-2 * day), Step: time.Hour, Members: []int64{5000, 0, 0, 0, 0, 0, 5000}}}
}

// verdictOnPast writes the verdict, and the top suspect's confidence and rule.
func verdictOnPast(r *Result) string {
	if len(r.Suspects) == 0 {
		return string(r.Verdict)
	}
	return fmt.Sprintf("%s, %s, %s", r.Verdict, r.Suspects[0].Confidence, r.Suspects[0].Rules.Outlook)
}

func TestWhatStandsIsJudgedByItsMembers(t *testing.T) {
	const unexplained, cleared = "inconclusive, low, large pile", "no-leak"
	for _, c := range []struct {
		name      string
		snapshots int
		set       func(*aged)
		want      string
	}{
		{"a large pile", 12, func(*aged) {}, unexplained},
		{"a smaller one", 12, func(a *aged) { a.resize(5000) }, cleared},
		{"one that was watched from the start", 12, func(a *aged) { a.started(time.Second) }, cleared},
		{"a full cache", 12, func(a *aged) { a.limited(a.limitOf(10_000)) }, cleared},
		{"a limit that it is far beyond", 12, func(a *aged) { a.limited(a.limitOf(100)) }, unexplained},
		{"members are seen to leave", 12, func(a *aged) { a.traced(50, 0) }, cleared},
		{"members leave, and old ones stay", 12, func(a *aged) { a.traced(50, 0); a.allItsLife("made") }, "inconclusive, low, dated pile"},
		{"loaded at the start", 12, func(a *aged) { a.dated("made", 3*day, 10*time.Second) }, cleared},
		{"made by code that has run its course", 12, func(a *aged) { a.Loaded = true }, cleared},
		{"dates from before the start", 12, func(a *aged) { a.dated("made", 30*day, day) }, cleared},
		{"dates that move on", 12, func(a *aged) { a.dated("made", 20*time.Second-a.elapsed(), 2*time.Second) }, cleared},
		{"a last use", 12, func(a *aged) { a.allItsLife("value.lastSeen"); a.neverRemoved() }, unexplained},
		{"a deadline", 12, func(a *aged) { a.dated("at", day, day); a.neverRemoved() }, unexplained},
		{"near deadlines, and a remover", 12, func(a *aged) { a.dated("at", -time.Minute, time.Minute); a.swept() }, cleared},
		{"far deadlines, and a remover", 12, func(a *aged) { a.dated("at", -30*day, day); a.swept() }, unexplained},
		{"births, and no remover", 12, func(a *aged) { a.allItsLife("made"); a.neverRemoved() }, "leak, high, dated pile"},
		{"births that have stopped", 12, func(a *aged) { a.inBursts(); a.neverRemoved() }, "inconclusive, low, dated pile"},

		{"finished members", 12, func(a *aged) { a.finished(0); a.traced(50, 0) }, "leak, medium, finished members"},
		{"finished and old", 12, func(a *aged) { a.finished(0); a.inBursts() }, "leak, high, finished members"},
		{"finished, seen once", 1, func(a *aged) { a.finished(0) }, "inconclusive, low, finished members"},
		{"finished and old, seen once", 1, func(a *aged) { a.finished(0); a.allItsLife("made") }, "leak, high, finished members"},
		{"the same, in a process of unknown age", 1, func(a *aged) {
			a.finished(0)
			a.allItsLife("made")
			a.Dates[0].OwnClock, a.Target.StartTime = true, time.Time{}
		}, "inconclusive, low, finished members"},
		{"recent requests", 12, func(a *aged) { a.finished(1); a.traced(50, 0) }, cleared},
		{"the requests of the last hours", 12, func(a *aged) { a.finished(0); a.dated("made", 10*time.Hour, time.Hour) }, "inconclusive, low, finished members"},
		{"the last 10,000 requests", 12, func(a *aged) { a.finished(0); a.limited(a.limitOf(10_000)) }, cleared},
		{"finished until a janitor comes", 12, func(a *aged) { a.finished(0); a.swept(a.janitor(time.Hour)) }, "inconclusive, low, finished members"},
		{"until one that sleeps comes", 12, func(a *aged) {
			left := 40*time.Second - a.Time.Sub(epoch)
			a.finished(0)
			a.swept(sweeper(1, snapshot.StateSleep, &snapshot.Alarm{Due: left, LastDue: left}))
		}, "inconclusive, low, finished members"},

		{"goroutines that can never wake", 1, func(a *aged) { a.goroutines(3000, 3000) }, "leak, high, never wake"},
		{"a few of them", 12, func(a *aged) { a.goroutines(3000, 20) }, cleared},

		{"pinned arrays", 12, func(a *aged) { a.wastes(snapshot.WastePinned, 90*mib) }, "leak, medium, mostly waste"},
		{"stale pointers", 1, func(a *aged) { a.wastes(snapshot.WasteStale, 90*mib) }, "leak, medium, mostly waste"},
		{"an emptied map", 12, func(a *aged) { a.started(time.Second); a.wastes(snapshot.WasteSparse, 90*mib) }, "no-leak, low, some waste"},
		{"a small heap of pinned arrays", 12, func(a *aged) { a.resize(1000); a.wastes(snapshot.WastePinned, 9*mib) }, "no-leak, low, some waste"},
	} {
		if r := Analyze(looks(c.snapshots, c.set), Options{}); verdictOnPast(r) != c.want {
			t.Errorf("%s: %s, want %s: %s", c.name, verdictOnPast(r), c.want, r.Summary)
		}
	}
}

func TestThePastGivesACurveARateAndATimeToTheLimit(t *testing.T) {
	r := Analyze(looks(12, func(a *aged) {
		a.finished(0)
		a.allItsLife("value.opened")
		a.traced(50, 0)
		a.Memory = snapshot.Memory{RuntimeLimitBytes: 2 * a.x.Bytes}
	}), Options{})
	top := r.Suspects[0]
	series := top.Gathered.Series
	if first, last := series[0], series[len(series)-1]; first.Members != 0 || last.Members != 10_000 || !first.Time.Equal(epoch.Add(-3*day)) {
		t.Errorf("the curve runs from %v to %v", first, last)
	}
	if days := float64(r.SecondsToLimit) / day.Seconds(); top.FinishedMembers != 9000 || days < 2.5 || days > 3.5 {
		t.Errorf("%d are finished, and the limit is %.1f days away: %s", top.FinishedMembers, days, r.Summary)
	}
	for _, want := range []string{"9,000 of 10,000 members have a closed socket", "they came evenly", "main.drop removes members, and runs, but not for these"} {
		if !strings.Contains(strings.Join(top.Evidence, "\n"), want) {
			t.Errorf("%q is not in %q", want, top.Evidence)
		}
	}
}

func TestASuspectThatGrowsShowsItsWasteAndIsSureOnceDated(t *testing.T) {
	grows := func(a *aged) { a.resize(10_000 + 10*a.step); a.wastes(snapshot.WastePinned, 60*mib) }
	top := Analyze(looks(12, func(a *aged) { grows(a); a.allItsLife("made") }), Options{}).Suspects[0]
	if top.Confidence != High || top.Gathered == nil || top.Waste == nil || top.Waste.By != snapshot.WastePinned || top.GrowthBytes == 0 {
		t.Errorf("the suspect is %+v", top)
	}
}

func TestDatesStandInForGraphsThatWereTooDear(t *testing.T) {
	for name, c := range map[string]struct {
		perStep int64
		field   string
		want    Verdict
	}{
		"at the dated pace":    {100, "made", Leak},
		"without a birth":      {100, "lastUsed", Inconclusive},
		"a cache that wanders": {20, "made", Inconclusive},
	} {
		all := looks(3, func(a *aged) {
			a.Time = epoch.Add(time.Duration(a.step-1) * 40 * time.Second)
			a.resize(400 + c.perStep*(a.step-3))
			a.dated(c.field, 80*time.Second, (80*time.Second+a.elapsed())/10)
		})
		light := &snapshot.Snapshot{Time: epoch.Add(time.Second), Target: all[0].Target, Light: true}
		if r := Analyze(append(all, light), Options{}); r.Verdict != c.want {
			t.Errorf("%s: %s, %s", name, r.Verdict, r.Summary)
		}
	}
}

func TestAnIgnoredPileMakesNoVerdict(t *testing.T) {
	r := Analyze(looks(12, func(a *aged) { a.finished(0) }), Options{Ignore: []string{"main.a.x"}})
	if r.Verdict != NoLeak || !r.Suspects[0].Ignored {
		t.Errorf("%s: %s", verdictOnPast(r), r.Summary)
	}
}

func TestASecondLookDecidesAPileButOneSwingIsNoTrend(t *testing.T) {
	var options Options
	plumbing.Of(&options).Target = plumbing.Target{Arguments: "--pid 7"}
	plumbing.Of(&options).Target.SetSaved("my run")
	const again = "leakhunt capture -o 'my run-later' --pid 7 && leakhunt analyze 'my run' 'my run-later'"
	for _, c := range []struct {
		name    string
		members []int64 // at looks that are two days apart
		set     func(*aged)
		want    Verdict
	}{
		{"one look", []int64{10_000}, func(*aged) {}, Inconclusive},
		{"it stood", []int64{10_000, 10_000}, func(*aged) {}, NoLeak},
		{"a few finished ones stayed", []int64{10_000, 10_000}, func(a *aged) { a.finished(0); a.Finished.Members = 2000 }, Leak},
		{"finished ones that move stayed", []int64{2000, 2000}, func(a *aged) {
			a.Finished = &snapshot.Finished{Members: 500}
			a.allItsLife("made")
		}, Leak},
		{"it is larger", []int64{10_000, 15_000}, func(*aged) {}, Inconclusive},
		{"it is larger, and nothing removes", []int64{10_000, 15_000}, (*aged).neverRemoved, Leak},
		{"it had one more burst, and nothing removes", []int64{10_000, 10_300}, (*aged).neverRemoved, Leak},
		{"it is larger again", []int64{10_000, 15_000, 19_000}, func(*aged) {}, Leak},
		{"it is no larger again", []int64{10_000, 15_000, 15_010}, func(*aged) {}, Inconclusive},
	} {
		var all []*snapshot.Snapshot
		for i, members := range c.members {
			all = append(all, looks(12, func(a *aged) {
				a.Time = a.Time.Add(time.Duration(i) * 2 * day)
				a.resize(members)
				c.set(a)
			})...)
		}
		r := Analyze(all, options)
		suggested := slices.ContainsFunc(r.Notes, func(n Note) bool { return n.Command == again })
		if r.Verdict != c.want || c.want == Inconclusive && len(c.members) < 3 && !suggested {
			t.Errorf("%s: %s, want %s: %s %+v", c.name, r.Verdict, c.want, r.Summary, r.Notes)
		}
	}
}

func TestASwingBetweenTwoLooksDoesNotExcuseGoroutinesThatCanNeverWake(t *testing.T) {
	for proved, want := range map[bool]Verdict{true: Leak, false: Inconclusive} {
		r := Analyze(snapshots(24, func(s *snapshot.Snapshot, step int64) {
			look := (step - 1) / 12
			s.Time, s.Heap = s.Time.Add(time.Duration(look)*2*day), heapOf(site("main.put", mib))
			s.Goroutines = []snapshot.GoroutineGroup{{Stack: stack("runtime.chanrecv main.wait"), Count: 1000 + 5000*look, State: snapshot.StateReceive}}
			if proved {
				s.LeakedGoroutines = s.Goroutines
			}
		}), Options{})
		if r.Verdict != want {
			t.Errorf("proved is %v: %s, want %s: %s", proved, r.Verdict, want, r.Summary)
		}
	}
}

func TestAPileThatIsAbsentLaterIsNotCalledGone(t *testing.T) {
	leaked, small := looks(12, func(a *aged) { a.finished(0) }), looks(12, func(a *aged) { a.resize(10) })
	for want, after := range map[Outcome][]*snapshot.Snapshot{OutcomeSame: leaked, OutcomeUnknown: small} {
		if m := Compare(leaked, after, Options{}).Matches; len(m) != 1 || m[0].Outcome != want || !strings.Contains(m[0].Reason, "gathered before") {
			t.Errorf("%+v, want %s", m, want)
		}
	}
	if m := Compare(small, leaked, Options{}).Matches; len(m) != 1 || m[0].Outcome != OutcomeNew || !strings.Contains(m[0].Reason, "gathered before") {
		t.Errorf("%+v, want it new", m)
	}
	var options Options
	plumbing.Of(&options).GrowthOnly = true
	if r := Analyze(leaked, options); len(r.Suspects) > 0 {
		t.Errorf("where only growth counts: %s", verdictOnPast(r))
	}
}

func TestInOneSnapshotWhatIsBuiltLikeACacheComesLast(t *testing.T) {
	for want, indexed := range map[string]int64{"main.a.x": 2000, "main.lru.order": 1500} {
		r := Analyze(looks(1, func(a *aged) {
			a.resize(1000)
			index := holder("main.lru.index", 1, 1000)
			index.Shape = &snapshot.Shape{Kind: snapshot.ShapeMap, Count: 1, Length: indexed}
			a.others = []*snapshot.Holder{container("main.lru.order", snapshot.ShapeList, "main.page", 2000), index}
		}), Options{})
		if len(r.Suspects) != 2 || r.Suspects[0].Holder != want {
			t.Errorf("with an index of %d, the suspects are %+v; want %s first", indexed, r.Suspects, want)
		}
	}
}

func TestAListWithAnIndexIsNoQueueThoughItsFrontMoves(t *testing.T) {
	for indexed, isQueue := range map[int64]bool{2000: false, 1500: true} {
		r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
			order, index := container("main.lru.order", snapshot.ShapeList, "main.page", 200*step), holder("main.lru.index", 1, 1000)
			order.Shape.Front, order.Shape.Back = uint32(step), uint32(100+step)
			index.Shape = &snapshot.Shape{Kind: snapshot.ShapeMap, Count: 1, Length: indexed * step / 10}
			s.Graph = app(order, index)
		}), Options{})
		if len(r.Suspects) == 0 || (r.Suspects[0].Kind == UnboundedChannel) != isQueue {
			t.Errorf("with an index of %d, the suspects are %+v", indexed, r.Suspects)
		}
	}
}

func TestWasteThatChangesNoVerdictIsLowEvenInALongQueue(t *testing.T) {
	r := Analyze(looks(12, func(a *aged) {
		a.started(time.Second)
		a.x.Shape.Kind, a.x.Shape.Unlimited = snapshot.ShapeQueue, true
		a.wastes(snapshot.WasteDuplicate, 50*mib)
	}), Options{})
	if got, want := verdictOnPast(r), "no-leak, low, some waste"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}

func TestOneSnapshotNamesTheEmptiedMapsAndNotTheListThatHasThem(t *testing.T) {
	all := snapshots(1, func(s *snapshot.Snapshot, _ int64) {
		emptied := holder("main.cache.data", 5000, 30*mib)
		emptied.Shape = &snapshot.Shape{Kind: snapshot.ShapeMap, Count: 5000}
		s.Graph = app(listing("main.a.caches", "main.cache", 5000, emptied))
	})
	for _, row := range all[0].Graph.Fields {
		if row.Name == "data" {
			row.EnsurePast().AddWaste(snapshot.WasteSparse, 29*mib)
		}
	}
	if r := Analyze(all, Options{}); len(r.Suspects) == 0 || r.Suspects[0].Holder != "main.cache.data" {
		t.Errorf("got %+v", r.Suspects)
	}
}

func TestWasteWithoutMembersHasTheCurveOfItsBytes(t *testing.T) {
	all := snapshots(12, func(s *snapshot.Snapshot, step int64) {
		emptied := holder("main.a.emptied", 1, 4096+step/11*200*mib)
		emptied.Shape = &snapshot.Shape{Kind: snapshot.ShapeSlice, Count: 1, Capacity: 512}
		s.Graph = app(container("main.a.x", snapshot.ShapeMap, "main.item", 100*step), holder("main.a.pooled", 1, 8, emptied))
		s.Target.StartTime = epoch.Add(-day)
	})
	for _, row := range all[11].Graph.Fields {
		if row.Name == "emptied" {
			row.Past = &snapshot.Past{}
			row.Past.AddWaste(snapshot.WasteStale, 200*mib)
		}
	}
	r := Analyze(all, Options{})
	if got := accused(r); got != "growing-collection main.a.emptied; growing-collection main.a.x" || r.Suspects[0].SeriesBytes[0] > mib {
		t.Errorf("%s are accused, and the first is %+v", got, r.Suspects[0])
	}
}

func TestAPileIsNotSummedWithWhatGrew(t *testing.T) {
	r := Analyze(looks(12, func(a *aged) { a.goroutines(2000, 2000); a.resize(1000 * a.step) }), Options{})
	if !strings.HasPrefix(r.Summary, "1 suspect grew 9.8 MiB -> 117 MiB") || !strings.HasSuffix(r.Summary, "; and 1 more") {
		t.Errorf("the summary is %s", r.Summary)
	}
}
