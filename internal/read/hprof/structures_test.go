package hprof

import (
	"bytes"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func readLive(t *testing.T, w *writer, o Options) *snapshot.Snapshot {
	t.Helper()
	s, err := Read(t.Context(), bytes.NewReader(w.dump()), "test.hprof", o)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAReloadedClassIsHeldThroughItsThreadLocalAndNotWeakly(t *testing.T) {
	const entry = "java/lang/ThreadLocal$ThreadLocalMap$Entry"
	w := newWriter(8)
	w.class("java/lang/ref/Reference", "", "referent", nil)
	w.class(entry, "java/lang/ref/Reference", "value", nil)
	w.class("java/lang/ThreadLocal", "", "", nil)
	w.class("AppLoader", "", "", nil)
	var entries, watched []id
	for i := range 3 {
		key := w.object("java/lang/ThreadLocal", nil)
		w.loader = w.object("AppLoader", nil)
		w.class("Shop", "", "", values{"CURRENT": key, "cache": w.bytes(make([]byte, 100_000))})
		if i == 2 {
			key = 0 // it was collected, and the value stays
		}
		entries = append(entries, w.object(entry, values{"referent": key, "value": w.object("Shop", nil)}))
		watched = append(watched, w.object("java/lang/ref/Reference", values{"referent": w.loader}))
		w.loader = 0
	}
	w.global("watched", w.array(object, watched...))
	w.global("table", w.array(object, entries...))
	s := mustRead(t, w.dump())
	expect(t, "copies", "2 1", holderAt(t, s, "Shop.CURRENT").Bytes/100_000, holderAt(t, s, "app.Main.table").Bytes/100_000)
}

func TestWhatSurvivedACollectionIsLiveWithoutAPath(t *testing.T) {
	build := func(garbage bool) *writer {
		w := newWriter(8)
		w.class("java/lang/StringBuilder", "", "", nil)
		w.class("Ring", "", "next body", nil)
		body := w.bytes(make([]byte, 100_000))
		w.object("Ring", values{"next": w.next + w.gap, "body": body})
		w.bytes(make([]byte, 100_000))
		if garbage {
			w.object("java/lang/StringBuilder", nil)
		}
		return w
	}
	live := func(garbage bool, o Options) int64 {
		return readLive(t, build(garbage), o).Graph.ReachableBytes / 100_000
	}
	expect(t, "clean, with garbage, and known to be collected", "2 0 2",
		live(false, Options{}), live(true, Options{}), live(true, Options{Collected: true}))
}

func TestAPoolsBytesGoToThoseWhoLeaseThem(t *testing.T) {
	w := newWriter(8)
	w.class("java/nio/DirectByteBuffer", "", "att fd capacity:I", nil)
	w.class("Lease", "", "memory offset:I length:I address:J", nil)
	slab := w.object("java/nio/DirectByteBuffer", values{"capacity": 10_000})
	w.global("pool", slab)
	w.global("lent", w.object("Lease", values{"memory": slab, "length": 3000, "address": 1 << 46}))
	w.global("returned", w.object("Lease", values{"length": 3000, "address": 1 << 46}))
	s := mustRead(t, w.dump())
	expect(t, "native", "7000 3000 0", holderAt(t, s, "app.Main.pool").NativeBytes, holderAt(t, s, "app.Main.lent").NativeBytes,
		holderAt(t, s, "app.Main.returned").NativeBytes)
}

func TestOnlyAChainThatIsLinkedOneWayIsAQueue(t *testing.T) {
	for links, want := range map[string]string{"next": "queue 3", "next prev": "list 3"} {
		w := newWriter(8)
		w.class("Link", "", links, nil)
		w.class("Outbound", "", "first tail", nil)
		tail := w.object("Link", nil)
		first := w.object("Link", values{"next": w.object("Link", values{"next": tail})})
		w.global("out", w.object("Outbound", values{"first": first, "tail": tail}))
		s := holderAt(t, mustRead(t, w.dump()), "app.Main.out", "Outbound.first").Shape
		expect(t, links, want, s.Kind, s.Length)
	}
}

func TestAnArraysOwnerGivesItsLimit(t *testing.T) {
	w := newWriter(8)
	w.class("Pool", "", "items size:I maxCapacity:I", nil)
	w.global("pool", w.object("Pool", values{"items": w.array(object, w.bytes(nil), 0), "size": 1, "maxCapacity": 4096}))
	s := holderAt(t, mustRead(t, w.dump()), "app.Main.pool", "Pool.items").Shape
	expect(t, "shape", "1 4096 true", s.Length, s.Capacity, s.Limited)
}

func TestARunningJVMGivesItsHandlesSizes(t *testing.T) {
	w := newWriter(8)
	w.class("Batch", "", "nativeHandle_:J", nil)
	w.global("batch", w.object("Batch", values{"nativeHandle_": 1 << 46}))
	s := readLive(t, w, Options{NativeBytes: func(addresses []uint64) []int64 { return []int64{int64(addresses[0] >> 26)} }})
	h := holderAt(t, s, "app.Main.batch")
	expect(t, "handle", "handle 1048576", h.Shape.Kind, h.NativeBytes)
}

func TestOnlyACountOfUncommittedBytesIsAGauge(t *testing.T) {
	w := newWriter(8)
	w.class("Store", "", "uncommittedBytes:J maxUncommittedBytes:J balance:J", nil)
	w.global("store", w.object("Store", values{"uncommittedBytes": 5, "maxUncommittedBytes": 6, "balance": 7}))
	expect(t, "gauges", "map[Store.uncommittedBytes:5]", mustRead(t, w.dump()).Gauges)
}
