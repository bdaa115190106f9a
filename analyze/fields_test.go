package analyze

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// many makes a field stand for several instances, among which its members are spread evenly.
func many(h *snapshot.Holder, instances int64) *snapshot.Holder {
	h.Refs, h.Shape.Count = instances, instances
	return h
}

// listing is a collection of a fixed number of objects, which have the fields.
func listing(field, element string, n int64, fields ...*snapshot.Holder) *snapshot.Holder {
	h := holder(field, 1, 8*n, holder("[]", n, 64*n, fields...))
	h.Shape = &snapshot.Shape{Kind: snapshot.ShapeMap, Element: element, Count: 1, Length: n}
	return h
}

func TestARegistryWhoseLengthStandsIsNotTheHolder(t *testing.T) {
	expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		services := many(container("main.engine.parts", snapshot.ShapeSlice, "main.item", 100*step), 5)
		s.Graph = app(listing("lib.Scope.values", "main.ear", 565, services))
	}), "growing-collection main.engine.parts")
}

func TestAFieldIsSummedOverEveryPathToIt(t *testing.T) {
	ways := []string{"context.valueCtx.val", "main.request.store", "main.a.manager"}
	run := func(growth int64) []*snapshot.Snapshot {
		return snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Graph = app(holder(ways[step%3], 1, 8, container("main.store.x", snapshot.ShapeMap, "main.item", 1000+growth*step)))
		})
	}
	leaking := run(100)
	if got := expect(t, leaking, "growing-collection main.store.x").Suspects[0]; got.SeriesMembers[0] != 1100 || got.SeriesMembers[11] != 2200 {
		t.Errorf("members: %v", got.SeriesMembers)
	}
	expect(t, run(0), "")
	if m := Compare(leaking, run(100)[1:], Options{}).Matches; len(m) != 1 || m[0].Outcome != OutcomeSame {
		t.Errorf("compared with a run that ends on another path: %+v", m)
	}
}

func TestMembersThatStillRiseAreNotGone(t *testing.T) {
	run := func(bytesEach int64) []*snapshot.Snapshot {
		return snapshots(12, func(s *snapshot.Snapshot, step int64) {
			h := holder("main.a.x", 1, 0, holder("[]", 10*step, 10*step*bytesEach))
			h.Shape = &snapshot.Shape{Kind: snapshot.ShapeMap, Count: 1, Length: 10 * step}
			s.Graph = app(h)
		})
	}
	if m := Compare(run(mib), run(16), Options{}).Matches; len(m) != 1 || m[0].Outcome != OutcomeUnknown {
		t.Errorf("matches: %+v", m)
	}
}

func TestOneCacheAmongManyIsNamedByItsOwner(t *testing.T) {
	for owners, want := range map[int]string{1: "lru.Cache.items", 2: "main.a.x"} {
		expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Graph = app([]*snapshot.Holder{
				holder("main.a.x", 1, 8, container("lru.Cache.items", snapshot.ShapeMap, "main.item", 10*step)),
				holder("main.a.y", 1, 8, container("lru.Cache.items", snapshot.ShapeMap, "main.item", 6000+step*7919%900)),
			}[:owners]...)
		}), "growing-collection "+want)
	}
}

func TestTheFieldsOfNewMembersAreNoSuspects(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		tags := many(container("main.user.tags", snapshot.ShapeSlice, "main.item", 500*step), 100*step)
		s.Graph = app(listing("main.a.x", "main.user", 100*step, tags))
	}), "growing-collection main.a.x")
	if len(r.Suspects) != 1 || r.Suspects[0].Bytes < 6000*10000 {
		t.Errorf("suspects: %+v", r.Suspects)
	}
}

func TestOneLongListAmongNewShortOnesIsFound(t *testing.T) {
	r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
		lists := many(container("main.user.tags", snapshot.ShapeSlice, "main.item", 1000*step), 3*step)
		lists.Shape.Longest = 990 * step
		s.Graph = app(listing("main.a.x", "main.user", 3*step, lists))
	}), Options{})
	if got := accused(r); got != "growing-collection main.user.tags" {
		t.Errorf("accused %q", got)
	}
}

func TestMembersShowThroughBytesThatSwing(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		// Every third snapshot reaches most of the members' memory by another way.
		s.Graph = app(listing("main.a.x", "main.user", 1000+3*step, holder("main.user.data", 1000, []int64{10, 10, 1}[step%3]*mib)))
	}), "growing-collection main.a.x")
	if got := r.Suspects[0].SeriesBytes; !slices.IsSorted(got) {
		t.Errorf("sizes: %v", got)
	}
}

func TestBytesUnderACountThatStands(t *testing.T) {
	run := func(bytes func(step int64) int64) *Result {
		return Analyze(slowly(snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Graph = app(listing("main.a.x", "main.entry", 50_000, holder("main.entry.body", 50_000, bytes(step))))
		})), Options{})
	}
	cleared := 0
	for seed := range uint64(100) {
		random, bytes := rand.New(rand.NewPCG(seed, 1)), int64(100*mib)
		r := run(func(int64) int64 { bytes += int64(random.NormFloat64() * 0.2 * mib); return bytes })
		switch r.Verdict {
		case Leak:
			t.Errorf("seed %d: a full cache that wanders is accused", seed)
		case NoLeak:
			cleared++
		}
	}
	if cleared < 95 {
		t.Errorf("%d of 100 full caches are cleared", cleared)
	}
	if r := run(func(step int64) int64 { return 100*mib + step*mib/10 }); r.Verdict != Inconclusive {
		t.Errorf("a steady rise of 1%%: %s", r.Verdict)
	}
	if got := accused(run(func(step int64) int64 { return (100 + 2*step) * mib })); got != "growing-collection main.entry.body" {
		t.Errorf("a steady rise of a fifth: accused %q", got)
	}
}

func TestEmptiedMapsThatKeepTheirRoom(t *testing.T) {
	for members, want := range map[int64]string{0: "growing-collection main.tenant.data", 1_000_000: ""} {
		r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
			maps := holder("main.tenant.data", 5000, (40+step)*mib)
			maps.Shape = &snapshot.Shape{Kind: snapshot.ShapeMap, Count: 5000, Length: members}
			s.Graph = app(listing("main.a.x", "main.tenant", 5000, maps))
		}), Options{})
		if got := accused(r); got != want {
			t.Errorf("with %d members: accused %q", members, got)
		} else if want != "" && !strings.HasPrefix(r.Suspects[0].Advice, "Replace the map") {
			t.Errorf("advice: %s", r.Suspects[0].Advice)
		}
	}
}

func TestOneBurstThatStays(t *testing.T) {
	for at := int64(3); at <= 12; at++ {
		jumped := func(step int64) int64 { return min(step/at, 1) }
		r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Graph = app(container("main.a.x", snapshot.ShapeSlice, "func()", 2000+1000*jumped(step)))
		}), Options{})
		if r.Verdict != Inconclusive || r.Suspects[0].Holder != "main.a.x" {
			t.Errorf("members at snapshot %d: %s", at, r.Summary)
		}
		r = Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Graph = app(holder("main.a.x", 1, (20+11*jumped(step))*mib))
		}), Options{})
		if r.Verdict == NoLeak && r.DetectionFloorBytesPerSecond < mib {
			t.Errorf("bytes at snapshot %d: %s", at, r.Summary)
		}
	}
}

func TestWhatAPoolKeeps(t *testing.T) {
	run := func(period int64, pool func(step int64) *snapshot.Holder) []*snapshot.Snapshot {
		return snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Graph = app(pool(step))
			s.Graph.AllocatedBytes = s.Graph.ReachableBytes + step%period*mib
		})
	}
	filling := func(step int64) *snapshot.Holder {
		return container("main.a.x", snapshot.ShapePool, "main.item", 100*step)
	}
	expect(t, run(100, filling), "")
	expect(t, run(3, filling), "growing-collection main.a.x")
	expect(t, run(100, func(step int64) *snapshot.Holder {
		h := listing("main.a.x", "main.b", 1, container("main.b.rows", snapshot.ShapeSlice, "main.item", 100*step))
		h.Shape.Kind = snapshot.ShapePool
		return h
	}), "growing-collection main.b.rows")
}

func TestIgnoringAFieldDoesNotHideItsSibling(t *testing.T) {
	for name, sibling := range map[string]func(step int64) *snapshot.Holder{
		"small": func(step int64) *snapshot.Holder {
			return container("main.a.y", snapshot.ShapeMap, "main.item", 4*step)
		},
		"one for one": func(step int64) *snapshot.Holder {
			return container("main.a.y", snapshot.ShapeSlice, "main.item", 100*step)
		},
	} {
		r := Analyze(snapshots(12, func(s *snapshot.Snapshot, step int64) {
			s.Graph = app(container("main.a.x", snapshot.ShapeMap, "main.item", 100*step), sibling(step))
		}), Options{Ignore: []string{"main.a.x"}})
		if got := accused(r); r.Verdict != Leak || got != "growing-collection main.a.y" {
			t.Errorf("%s: %s, accused %q", name, r.Verdict, got)
		}
	}
}

func TestThePathAvoidsWhatDoesNotLast(t *testing.T) {
	r := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		short := holder("context.valueCtx.val", 1, 64, container("main.b.x", snapshot.ShapeMap, "main.item", 100*step))
		long := holder("main.c.store", 1, 0)
		short.CoHolders = []snapshot.CoHolder{{Step: long.Step, Refs: 1}}
		s.Graph = graphOf(holder("g:main.current", 1, 8, short), holder("g:main.app", 1, 8, holder("main.a.c", 1, 8, long)))
	}), "growing-collection main.b.x")
	if got := strings.Join(r.Suspects[0].Path, " "); got != "main.app main.a.c main.c.store main.b.x" {
		t.Errorf("path: %s", got)
	}
}

// The focus tells the reader whose janitor counts.
func TestTheFocusLeadsToTheInstanceThatGrows(t *testing.T) {
	result := expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Graph = app(
			holder("main.a.full", 1, 8, container("main.store.x", snapshot.ShapeMap, "main.item", 5000)),
			holder("main.a.rising", 1, 8, container("main.store.x", snapshot.ShapeMap, "main.item", 100*step)))
	}), "growing-collection main.store.x")
	if path := result.Suspects[0].Path; !slices.Contains(path, "main.a.rising") {
		t.Errorf("the path is %v", path)
	}
}

// A static field has a copy in each class loader.
func TestAGlobalWhoseCopiesMultiplyHoldsTheirMemory(t *testing.T) {
	expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		s.Graph = graphOf(holder("g:main.current", 3*step, 64*step, holder("main.visit.data", 3*step, step<<20)))
	}), "growing-collection main.current")
}

func TestTheEndsOfATreesLongestNodeShowNoConsumer(t *testing.T) {
	expect(t, snapshots(12, func(s *snapshot.Snapshot, step int64) {
		items := many(container("lib.node.items", snapshot.ShapeSlice, "main.item", 300*step), 20*step)
		items.Shape.Longest, items.Shape.Front, items.Shape.Back = 25, 7*uint32(step), 9*uint32(step)
		root := holder("lib.Tree.root", 1, 64, items)
		root.Type, root.Objects = "lib.node", 20*step
		s.Graph = app(holder("main.atlas.sheets", 1, 64, root))
	}), "growing-collection main.atlas.sheets")
}

// Each session of a bounded table has a stream, which a library lists. That list keeps no session.
func TestAListOfPartsDoesNotNameTheMembersThatHaveThem(t *testing.T) {
	for listHoldsSessions, want := range map[bool]string{true: "main.b.y", false: "main.a.x"} {
		r := Analyze(play(func(s *scene) {
			s.limited(s.limitOf(5000))
			y := s.beside(s.members)
			s.removable(y, snapshot.Schedule{})
			session := s.x.Children[0]
			if listHoldsSessions {
				session.CoHolders = []snapshot.CoHolder{{Step: y.Step, Refs: s.members}}
			} else {
				y.Children[0].CoHolders = []snapshot.CoHolder{{Step: session.Children[0].Step, Refs: s.members}}
			}
		}), Options{})
		largest := slices.MaxFunc(r.Suspects, func(a, b Suspect) int { return cmp.Compare(a.Bytes, b.Bytes) })
		if largest.Holder != want || (largest.Outlook == Bounded) == listHoldsSessions {
			t.Errorf("the sessions are counted in %s, %s; want %s", largest.Holder, largest.Outlook, want)
		}
	}
}

func TestTimersDoNotTieTwoCollections(t *testing.T) {
	r := expect(t, play(func(s *scene) {
		timers := holder("g:runtime timers", s.members, 300*s.members, holder("runtime.timer.arg", s.members, 200*s.members))
		timers.Kind = snapshot.StepRuntime
		s.roots = append(s.roots, timers)
		y := container("main.b.y", snapshot.ShapeMap, "main.other", 4*s.step)
		y.Children[0].CoHolders = []snapshot.CoHolder{{Step: timers.Children[0].Step, Refs: 4 * s.step}}
		s.others = append(s.others, y)
	}), "growing-collection main.a.x")
	if len(r.Suspects) != 2 || r.Suspects[1].Holder != "main.b.y" {
		t.Errorf("%d suspects; the first says %q", len(r.Suspects), r.Suspects[0].Evidence)
	}
}
