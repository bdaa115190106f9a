package heapgraph

import (
	"fmt"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// list adds a doubly linked list and returns its nodes.
func (b *builder) list(n int) []ObjectID {
	nodes := make([]ObjectID, n)
	for i := range nodes {
		nodes[i] = b.object("Node", 10)
		if i > 0 {
			b.edge(nodes[i-1], "Node.next", nodes[i])
			b.edge(nodes[i], "Node.prev", nodes[i-1])
		}
	}
	return nodes
}

func TestTheFirstFieldClaimsAWholeList(t *testing.T) {
	b := newBuilder()
	b.Identify = func(o ObjectID) uint32 { return uint32(o) + 1000 }
	nodes := b.list(100)
	queue := b.root("$q", 0, b.object("Queue", 16))
	b.edge(queue, "Queue.head", nodes[0])
	b.edge(queue, "Queue.tail", nodes[99])
	g := Summarize(b.graph())

	head := holderAt(t, g, "$q Queue.head")
	expect(t, "head", "1 100 1000 0 [{Queue.tail 1}]", head.Refs, head.Objects, head.Bytes, head.RetainedBytes, coHolders(head))
	expect(t, "shape", "list Node 100 1000 1099", head.Shape.Kind, head.Shape.Element, head.Shape.Length, head.Shape.Front, head.Shape.Back)
	expect(t, "queue retains", "1016", holderAt(t, g, "$q").RetainedBytes)
	expect(t, "dominated nodes", "100", g.Dominators[0].Children[0].Objects)
}

func TestASubscriberShowsItsRegistryAndItsGoroutine(t *testing.T) {
	b := newBuilder()
	hub := b.object("Hub", 8)
	members := b.edge(hub, "Hub.subs", b.object("array", 80))
	for range 10 {
		sub := b.edge(members, "[]", b.object("Sub", 100))
		b.edge(sub, "Sub.hub", hub)
		b.edge(b.root("go:pump", 1, b.object("stack", 2048)), "%s", sub)
		b.edge(b.root("! $timers", 0, b.object("static", 0)), "[]", sub)
	}
	b.root("$hub", 0, hub)
	g := Summarize(b.graph())

	subs := holderAt(t, g, "$hub Hub.subs []")
	expect(t, "members", "Sub 10 1000 0 [{pump 10}]", subs.Type, subs.Refs, subs.Bytes, subs.RetainedBytes, coHolders(subs))
	expect(t, "back pointers are no co-holders", "[]", coHolders(holderAt(t, g, "$hub")))
	expect(t, "the array alone is freed", "80", holderAt(t, g, "$hub Hub.subs").RetainedBytes)
	pump := holderAt(t, g, "go:pump")
	expect(t, "goroutines", "10 0 20480", pump.Refs, pump.Bytes, pump.StackBytes)
}

func TestAnLRUShowsItsMapAndItsList(t *testing.T) {
	for _, listFirst := range []bool{true, false} {
		b := newBuilder()
		cache, list, index := b.root("$c", 0, b.object("Cache", 16)), b.object("List", 48), b.object("map", 500)
		b.edge(cache, "Cache.order", list)
		b.edge(cache, "Cache.index", index)
		path, coHolder := "$c Cache.order List.root Node.next", "[{Cache.index 20}]"
		if !listFirst {
			b.edges[cache][0], b.edges[cache][1] = b.edges[cache][1], b.edges[cache][0]
			path, coHolder = "$c Cache.index []", "[{Cache.order 1}]"
		}
		nodes := b.list(20)
		b.edge(list, "List.root Node.next", nodes[0])
		for _, node := range nodes {
			b.edge(index, "[]", node)
		}
		b.collection(index, "", snapshot.ShapeMap, 20)
		g := Summarize(b.graph())

		expect(t, "entries", "20 "+coHolder, holderAt(t, g, path).Objects, coHolders(holderAt(t, g, path)))
		expect(t, "map length", "20", holderAt(t, g, "$c Cache.index").Shape.Length)
	}
}

func TestWhatElementsShareIsRetainedByAllOfThem(t *testing.T) {
	b := newBuilder()
	array, shared := b.root("$a", 0, b.object("array", 16)), b.object("buffer", 1000)
	for range 2 {
		b.edge(b.edge(array, "[]", b.object("View", 8)), "View.data", shared)
	}
	expect(t, "retained", "1016", holderAt(t, Summarize(b.graph()), "$a []").RetainedBytes)
}

func TestLastEdgesReachOnlyWhatNothingElseDoes(t *testing.T) {
	b := newBuilder()
	weak := b.root("$weak", 0, b.object("Ref", 8))
	b.root("go:main", 5, b.edge(weak, "! Ref.to", b.object("Used", 100)))
	b.edge(weak, "! Ref.to", b.object("Unused", 7))
	g := Summarize(b.graph())
	expect(t, "bytes", "100 7", holderAt(t, g, "go:main").Bytes, holderAt(t, g, "$weak Ref.to").Bytes)
}

func TestARestartedPathLeavesItsSource(t *testing.T) {
	b := newBuilder()
	b.edge(b.root("$cache", 0, b.object("Ref", 8)), "! ^ $soft", b.object("Image", 100))
	g := Summarize(b.graph())
	expect(t, "bytes", "8 100", holderAt(t, g, "$cache").Bytes, holderAt(t, g, "$soft").Bytes)
}

func TestARepeatedFieldFoldsBack(t *testing.T) {
	b := newBuilder()
	dir := b.root("$fs", 0, b.object("Dir", 10))
	for range 200 {
		dir = b.edge(b.edge(dir, "Dir.entries", b.object("array", 8)), "[]", b.object("Dir", 10))
	}
	entries := holderAt(t, Summarize(b.graph()), "$fs Dir.entries")
	expect(t, "entries", "true 200 3600 0", entries.Recursive, entries.Refs, entries.Bytes, len(entries.Children[0].Children))
}

func TestEndlessNestingIsCutAndStillCounted(t *testing.T) {
	b := newBuilder()
	o := b.root("$deep", 0, b.object("array", 1))
	for i := range 999 {
		o = b.edge(o, "[]", b.object([]string{"map", "array"}[i%2], 1))
	}
	g := Summarize(b.graph())
	nodes := 0
	walk(g.Holders, func(*snapshot.Holder) { nodes++ })
	expect(t, "nodes and bytes", "29 1000 1000", nodes, g.Holders[0].Bytes, g.Dominators[0].RetainedBytes)
}

func TestAnInlineStepCountsItsInstances(t *testing.T) {
	b := newBuilder()
	owner := b.root("$o", 0, b.object("Owner", 64))
	for range 4 {
		b.edge(owner, "Owner.slots []", b.object("Item", 8))
	}
	rows := b.edge(owner, "Owner.state State.rows", b.object("array", 64))
	b.collection(owner, "Owner.state State.rows", snapshot.ShapeSlice, 5)
	for range 3 {
		b.edge(rows, "[] Row.key", b.object("string", 8))
		b.edge(rows, "[] Row.value", b.object("string", 8))
	}
	g := Summarize(b.graph())
	for path, want := range map[string]string{
		"$o Owner.slots": "1", "$o Owner.slots []": "4", "$o Owner.state": "1",
		"$o Owner.state State.rows []": "5", "$o Owner.state State.rows [] Row.key": "3",
	} {
		expect(t, path, want, holderAt(t, g, path).Refs)
	}
}

func TestASharedChannelIsMeasuredOnceAtEachField(t *testing.T) {
	b := newBuilder()
	channel := b.root("$jobs", 0, b.object("chan", 96))
	b.collection(channel, "", snapshot.ShapeChannel, 7)
	b.Waits = []Wait{{channel, snapshot.Waiters{Function: "send", Sending: true, Count: 3}}}
	workers := b.root("$workers", 0, b.object("array", 24))
	for range 3 {
		b.edge(b.edge(workers, "[]", b.object("Worker", 8)), "Worker.in", channel)
	}
	g := Summarize(b.graph())
	for _, path := range []string{"$jobs", "$workers [] Worker.in"} {
		h := holderAt(t, g, path)
		expect(t, path, "chan 1 7 [{send true 3}]", h.Type, h.Shape.Count, h.Shape.Length, h.Shape.Waiters)
	}
}

func TestSmallHoldersSurviveBesideALargeHeapAndTheRestIsSummed(t *testing.T) {
	b := newBuilder()
	big := b.root("$big", 0, b.object("buffer", Huge))
	b.HugeSize = map[ObjectID]int64{big: 5 << 30}
	b.root("$small", 0, b.object("buffer", 8<<10))
	for i := range 30000 {
		b.root(fmt.Sprint("$g", i), 0, b.object("buffer", uint32(16+i%100)))
	}
	g := Summarize(b.graph())
	var sum int64
	walk(g.Holders, func(h *snapshot.Holder) {
		sum += h.ShallowBytes
		if h.Bytes < g.CutoffBytes {
			t.Errorf("%v is under the cut-off of %d", h.Step, g.CutoffBytes)
		}
	})
	expect(t, "bytes", "5368709120 8192", holderAt(t, g, "$big").Bytes, holderAt(t, g, "$small").Bytes)
	if len(g.Holders) > maxHolders+1 || sum != g.ReachableBytes || g.Holders[1].Kind != snapshot.StepOther {
		t.Errorf("%d holders have %d of %d bytes; the second is %v", len(g.Holders), sum, g.ReachableBytes, g.Holders[1].Step)
	}
}

func TestSitesTypesAndTotalsLeaveOutGarbage(t *testing.T) {
	b := newBuilder()
	store := b.root("$s", 0, b.object("Store", 16))
	b.edge(store, "Store.mapped", b.object("native", 4096))
	one, two := b.edge(store, "Store.blobs []", b.object("untyped", 100)), b.edge(store, "Store.blobs []", b.object("untyped", 100))
	stack := snapshot.Stack{{Function: "main.fill"}}
	for _, o := range []ObjectID{one, two, b.object("untyped", 100)} {
		b.Samples = append(b.Samples, Sample{Object: o, Stack: stack, Bytes: 500, Objects: 5})
	}
	b.Describe = func(name string) (snapshot.Type, bool) {
		t, ok := map[string]snapshot.Type{"Store": {Fields: []snapshot.Field{{Name: "log", Type: "Log"}}}, "Log": {}, "Unused": {}}[name]
		return t, ok
	}
	g := Summarize(b.graph())

	expect(t, "totals", "316 216 16 3 4096", g.AllocatedBytes, g.ReachableBytes, g.TypedBytes, g.Objects, g.Holders[0].NativeBytes)
	site := holderAt(t, g, "$s Store.blobs []").Sites[0]
	expect(t, "site", "1000 10 2", site.Bytes, site.Objects, site.Samples)
	expect(t, "reachable samples", "true true false", b.Samples[0].Reachable, b.Samples[1].Reachable, b.Samples[2].Reachable)
	expect(t, "first row", "{untyped 2 200 200 [{[s Store.blobs []] 2 200}]}", g.Histogram[0])
	expect(t, "types", "map[Log:{  [] []} Store:{  [] [{log Log}]}]", g.Types)
}

func TestAnEmptyGraphHasAnEmptySummary(t *testing.T) {
	g := Summarize(&Graph{})
	expect(t, "summary", "0 0 0", g.ReachableBytes, len(g.Holders), len(g.Dominators))
}

func TestSharingSpreadsDownAChainOfWideObjects(t *testing.T) {
	const links, width = 10, 2 * warmBlock
	b := newBuilder()
	// Each link lies before the last, so that one sweep passes only one of them.
	next := b.object("chunk", 8)
	for range links {
		chunk := b.object("chunk", 8)
		b.edge(chunk, "", next)
		for range width {
			b.edge(chunk, "", b.object("item", 8))
		}
		next = chunk
	}
	b.root("$a", 0, next)
	b.root("$b", 1, next)
	h := holderAt(t, Summarize(b.graph()), "$a")
	expect(t, "bytes and retained bytes", "5208 0", h.Bytes, h.RetainedBytes)
}

func TestTheEndsOfManyCollectionsDoNotMoveWithTheLead(t *testing.T) {
	front := func(lengths ...int64) uint32 {
		b := newBuilder()
		table := b.root("$table", 0, b.object("map", 48))
		for i, length := range lengths {
			b.collection(b.edge(table, "[]", b.object("Tenant", 48)), "Tenant.rows", snapshot.ShapeSlice, length)
			b.Collections[i].Front = uint32(7 + i)
		}
		return holderAt(t, Summarize(b.graph()), "$table [] Tenant.rows").Shape.Front
	}
	expect(t, "fronts as the lead changes", "7 7", front(10, 12, 11), front(20, 21, 22))
	expect(t, "front of one that has most members", "9", front(10, 12, 50))
}

func TestASmallSiteSurvivesBesideManyLargeOnes(t *testing.T) {
	b := newBuilder()
	shards := b.root("$shards", 0, b.object("array", 512))
	sample := func(function string, bytes int64) {
		o := b.edge(shards, "[]", b.object("bytes", 64))
		b.Samples = append(b.Samples, Sample{Object: o, Stack: snapshot.Stack{{Function: function}}, Bytes: bytes, Objects: 1})
	}
	for i := range 100 {
		sample(fmt.Sprint("churn", i), 4<<20)
	}
	sample("leak", 512<<10)
	sites := holderAt(t, Summarize(b.graph()), "$shards []").Sites
	expect(t, "sites", "101 leak", len(sites), sites[len(sites)-1].Stack[0].Function)
}

func TestAnUncountedRootHoldsMemoryButAddsNoReference(t *testing.T) {
	b := newBuilder()
	for i := range 3 {
		b.root("go:f %v", 0, b.object("A", 10))
		b.Roots[i].Uncounted = i > 0
	}
	h := holderAt(t, Summarize(b.graph()), "go:f %v")
	expect(t, "references and bytes", "1 30", h.Refs, h.Bytes)
}
