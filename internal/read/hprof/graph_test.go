package hprof

import (
	"fmt"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	blockingQueue = "java/util/concurrent/LinkedBlockingQueue"
	object        = "java/lang/Object"
)

// queue adds a LinkedBlockingQueue of 100-byte arrays.
func (w *writer) queue(length int, capacity id) id {
	w.class(blockingQueue, "", "capacity:I head last", nil)
	w.class(blockingQueue+"$Node", "", "item next", nil)
	var next, last id
	for i := range length {
		if next = w.object(blockingQueue+"$Node", values{"item": w.bytes(make([]byte, 100)), "next": next}); i == 0 {
			last = next
		}
	}
	return w.object(blockingQueue, values{"capacity": capacity, "head": w.object(blockingQueue+"$Node", values{"next": next}), "last": last})
}

// pipeline is a main thread that owns a queue, and two threads that wait on it.
func pipeline(idBytes int) *writer {
	w := newWriter(idBytes)
	queue := w.queue(10, unlimited)
	w.class("com/acme/app/Stage", "", "pending", nil)
	for range 2 {
		w.thread(call{blockingQueue + ".take", queue}, call{"com/acme/app/Sink.drain", queue}, call{"java/lang/Thread.run", 0})
	}
	w.thread(call{"com/acme/app/Main.main", w.object("com/acme/app/Stage", values{"pending": queue})})
	return w
}

func TestAQueueBelongsToItsFieldAndNotToItsConsumers(t *testing.T) {
	for _, idBytes := range []int{4, 8} {
		w := pipeline(idBytes)
		for _, file := range [][]byte{w.dump(), w.oldDump()} {
			s := mustRead(t, file)
			h := holderAt(t, s, "app.Main.main", "app.Main.main", "app.Stage.pending")
			expect(t, "queue", "concurrent.LinkedBlockingQueue 12 10 app.Sink.drain", h.Type, h.Objects, h.Children[0].Refs, h.CoHolders[0])
			expect(t, "shape", "queue byte[] 10 2147483647 true", h.Shape.Kind, h.Shape.Element, h.Shape.Length, h.Shape.Capacity, h.Shape.Unlimited)
			expect(t, "threads", "2 2 com.acme.app.Sink.drain", holderAt(t, s, "app.Sink.drain").Refs, s.Goroutines[0].Count, s.Goroutines[0].Stack[1].Function)
			expect(t, "target", "com.acme.app.Main jvm true []", s.Target.Program, s.Target.Runtime, s.Time.UnixMilli() == testMillis, s.Notes)
			expect(t, "type", "{ com.acme.app [] [{pending concurrent.LinkedBlockingQueue}]}", s.Graph.Types["app.Stage"])
		}
	}
}

func TestTheWidthOfReferencesIsInferredFromAddresses(t *testing.T) {
	for _, c := range []struct {
		idBytes int
		gap     id
		want    string
	}{{8, 56, "56 24"}, {8, 104, "104 32"}, {4, 56, "56 16"}} {
		w := newWriter(c.idBytes)
		w.class("Pair", "", "first count:I", nil)
		w.gap = c.gap
		all := w.array("Pair", append(make([]id, 9), w.object("Pair", nil))...)
		w.object("Pair", nil) // the array's neighbour
		w.global("all", all)
		h := holderAt(t, mustRead(t, w.dump()), "app.Main.all")
		expect(t, fmt.Sprint("array and instance, ", c), c.want, h.ShallowBytes, h.Children[0].Bytes)
	}
}

func TestAMapShowsKeysAndValuesButNoBuckets(t *testing.T) {
	const node = "java/util/HashMap$Node"
	w := newWriter(8)
	w.class("java/util/HashMap", "", "table", nil)
	w.class("com/acme/Registry", "java/util/HashMap", "owner", nil)
	w.class(node, "", "key value next", nil)
	w.class("com/acme/Task$$Lambda$7+0x0000000800c01000", "", "arg$1", nil)
	entry := func(next id) id {
		callback := w.object("com/acme/Task$$Lambda$7+0x0000000800c01000", values{"arg$1": w.bytes(nil)})
		return w.object(node, values{"key": w.bytes(nil), "value": callback, "next": next})
	}
	w.global("hooks", w.object("com/acme/Registry", values{"table": w.array(node, entry(entry(0)), 0, entry(0)), "owner": w.bytes(nil)}))
	s := mustRead(t, w.dump())

	h := holderAt(t, s, "app.Main.hooks")
	expect(t, "shape", "map byte[] acme.Task$$Lambda$7 3", h.Shape.Kind, h.Shape.Key, h.Shape.Element, h.Shape.Length)
	expect(t, "children", "[] [key] acme.Registry.owner", h.Children[0].Step, h.Children[1].Step, h.Children[2].Step)
	expect(t, "callback", "func capture", s.Graph.Types[h.Shape.Element].Role, h.Children[0].Children[0].Kind)
}

func TestOnlyAStatelessAnonymousClassIsACallback(t *testing.T) {
	w := newWriter(8)
	w.class("A$1", object, "this$0 val$name", nil)
	w.class("A$2", object, "this$0 count:I", nil)
	w.class("A$", object, "", nil)
	for _, name := range []string{"A$1", "A$2", "A$"} {
		w.global(name, w.object(name, nil))
	}
	types := mustRead(t, w.dump()).Graph.Types
	if types["A$1"].Role != snapshot.RoleFunc || types["A$2"].Role != snapshot.RoleData || types["A$"].Role != snapshot.RoleData {
		t.Errorf("roles: %v", types)
	}
}

func TestAKotlinChannelsBacklogComesFromItsCounters(t *testing.T) {
	const channel, closed = "kotlinx/coroutines/channels/BufferedChannel", 2 << 60
	w := newWriter(8)
	w.class(channel, "", "capacity:I sendersAndCloseStatus$volatile:J receivers$volatile:J", nil)
	w.global("full", w.object(channel, values{"capacity": unlimited, "sendersAndCloseStatus$volatile": closed + 9000, "receivers$volatile": 1000}))
	w.global("idle", w.object(channel, values{"capacity": 64, "sendersAndCloseStatus$volatile": 5, "receivers$volatile": 6}))
	s := mustRead(t, w.dump())
	for name, want := range map[string]string{"app.Main.full": "8000 2147483647 true", "app.Main.idle": "0 64 false"} {
		shape := holderAt(t, s, name).Shape
		expect(t, name, want, shape.Length, shape.Capacity, shape.Unlimited)
	}
}

func TestASoftReferenceIsNoHolder(t *testing.T) {
	w := newWriter(8)
	w.class("java/lang/ref/Reference", "", "referent", nil)
	w.class("java/lang/ref/SoftReference", "java/lang/ref/Reference", "", nil)
	used, unused := w.bytes(make([]byte, 1000)), w.bytes(make([]byte, 2000))
	w.global("a", w.object("java/lang/ref/SoftReference", values{"referent": used}))
	w.global("b", w.object("java/lang/ref/SoftReference", values{"referent": unused}))
	w.thread(call{"App.main", used})
	s := mustRead(t, w.dump())
	expect(t, "bytes", "24 24 1024 2024", holderAt(t, s, "app.Main.a").Bytes, holderAt(t, s, "app.Main.b").Bytes,
		holderAt(t, s, "App.main", "App.main").Bytes, holderAt(t, s, "soft references").Bytes)
}

func TestAThreadsValueCountsUnderItsThreadLocal(t *testing.T) {
	const entry = "java/lang/ThreadLocal$ThreadLocalMap$Entry"
	w := newWriter(8)
	w.class("java/lang/ref/Reference", "", "referent", nil)
	w.class(entry, "java/lang/ref/Reference", "value", nil)
	w.class("java/lang/ThreadLocal", "", "", nil)
	key := w.object("java/lang/ThreadLocal", nil)
	w.global("table", w.array(entry,
		w.object(entry, values{"referent": key, "value": w.bytes(make([]byte, 1000))}),
		w.object(entry, values{"value": w.bytes(make([]byte, 2000))})))
	w.global("context", key)
	s := mustRead(t, w.dump())
	expect(t, "current and stale", "1024 2024", holderAt(t, s, "app.Main.context", "[]").Bytes, holderAt(t, s, "app.Main.table", "[]").Bytes)
}

func TestReloadedClassesCountUnderWhatHoldsTheirLoaders(t *testing.T) {
	w := newWriter(8)
	w.class("java/lang/ClassLoader", "", "", nil)
	w.class("PluginLoader", "java/lang/ClassLoader", "", nil)
	var plugins []id
	for range 3 {
		w.loader = w.object("PluginLoader", nil)
		w.class("Plugin", "", "", values{"cache": w.bytes(make([]byte, 1000))})
		plugins = append(plugins, w.object("Plugin", nil))
	}
	w.loader = 0
	w.global("plugins", w.array(object, plugins[:2]...))
	s := mustRead(t, w.dump())
	expect(t, "caches", "2048", holderAt(t, s, "app.Main.plugins", "[]", "lang.Object.<class>", "Plugin.cache").Bytes)
	expect(t, "role", "class-loader", s.Graph.Types["PluginLoader"].Role)
}

func TestDirectBuffersCountOnceAsNativeMemory(t *testing.T) {
	w := newWriter(8)
	w.class("java/nio/DirectByteBuffer", "", "att fd capacity:I", nil)
	whole := w.object("java/nio/DirectByteBuffer", values{"capacity": 4096})
	w.global("buffers", w.array(object,
		w.object("java/nio/DirectByteBuffer", values{"capacity": 1024, "att": whole}),
		w.object("java/nio/DirectByteBuffer", values{"capacity": 1 << 20, "fd": w.object(object, nil)})))
	expect(t, "native", "4096", holderAt(t, mustRead(t, w.dump()), "app.Main.buffers").NativeBytes)
}

func TestAHandleTakesOnlyACountThatCanBeItsBytes(t *testing.T) {
	const address, count = 0x7f12_3456_7890, 5 << 20
	for _, c := range []struct {
		handle, counters string
		value            id
		want             string
	}{
		{"nativeHandle_", "uncommittedBytes:J", address, "5242880"},
		{"nativeHandle_", "polled:J maxBytes:J pendingSize:I", address, "5242880"},
		{"stone", "weight:J", address, "5242880"},
		{"stone", "weight:J height:J", address, "0"},
		{"nativeHandle_", "totalBytes:J bytesWritten:J recordCount:J", address, "0"},
		{"nativeHandle_", "uncommittedBytes:J", 0, "0"},
		{"startNanos", "bytes:J", address, "0"},
		{"stone", "bytes:J", testMillis, "0"},
	} {
		w := newWriter(8)
		w.class("Batch", "", c.handle+":J", nil)
		w.class("Store", "", "batch "+c.counters, nil)
		fields := values{"batch": w.object("Batch", values{c.handle: c.value})}
		for _, f := range w.classes["Store"].fields[1:] {
			name, _ := fieldType(f)
			fields[name] = count
		}
		w.global("store", w.object("Store", fields))
		h := holderAt(t, mustRead(t, w.dump()), "app.Main.store", "Store.batch")
		expect(t, fmt.Sprint(c), c.want, h.NativeBytes)
		if isHandle := h.Shape != nil && h.Shape.Kind == snapshot.ShapeHandle; isHandle != (h.NativeBytes > 0) {
			t.Errorf("%v has the shape %v", c, h.Shape)
		}
	}
}

func TestClassNamesReadAsInJava(t *testing.T) {
	for internal, want := range map[string]string{
		"java/util/Map$Entry": "util.Map$Entry", "[[Ljava/lang/String;": "lang.String[][]", "[[I": "int[][]", "Main": "Main",
		"a/b/C$$Lambda$14/0x0000000800c01000": "b.C$$Lambda$14", "a/b/C$$Lambda+0x00007f0001c01a08": "b.C$$Lambda$c01a08",
		"java.lang.Object[]": "lang.Object[]",
	} {
		expect(t, internal, want, shortName(javaName(internal)))
	}
}

func TestTheBootstrapLoaderCountsAsAnObject(t *testing.T) {
	w := newWriter(8)
	before := mustRead(t, w.dump()).Graph
	w.class("java/lang/ClassLoader", object, "parent", nil)
	after := mustRead(t, w.dump()).Graph
	expect(t, "the class and the loader", "2 24", after.Objects-before.Objects, after.ReachableBytes-before.ReachableBytes)
}

func TestSuperclassesArePaddedBeforeJDK15(t *testing.T) {
	for classFields, want := range map[string]string{"name": "32", "name classData": "24"} {
		w := newWriter(8)
		w.class("java/lang/Class", object, classFields, nil)
		w.class("Base", object, "a:I", nil)
		w.class("Derived", "Base", "b:I", nil)
		w.global("one", w.object("Derived", nil))
		expect(t, classFields, want, holderAt(t, mustRead(t, w.dump()), "app.Main.one").Bytes)
	}
}

func TestTheModuleImageIsNoNativeMemory(t *testing.T) {
	const reader = "jdk/internal/jimage/BasicImageReader"
	w := newWriter(8)
	w.class("java/nio/DirectByteBuffer", "", "att fd capacity:I", nil)
	w.class(reader, "", "memoryMap", nil)
	image := w.object("java/nio/DirectByteBuffer", values{"capacity": 120 << 20})
	view := w.object("java/nio/DirectByteBuffer", values{"capacity": 120 << 20, "att": image})
	w.global("readers", w.array(object, w.object(reader, values{"memoryMap": view}), w.object(reader, nil)))
	expect(t, "native", "0", holderAt(t, mustRead(t, w.dump()), "app.Main.readers").NativeBytes)
}

func TestAWeakMapDoesNotHoldTheValuesOfClearedKeys(t *testing.T) {
	const entry = "java/util/WeakHashMap$Entry"
	w := newWriter(8)
	w.class("java/lang/ref/Reference", "", "referent", nil)
	w.class(entry, "java/lang/ref/Reference", "value next", nil)
	w.class("java/util/WeakHashMap", "", "table", nil)
	key := w.object(object, nil)
	live := w.object(entry, values{"referent": key, "value": w.bytes(make([]byte, 1000))})
	stale := w.object(entry, values{"value": w.bytes(make([]byte, 2000)), "next": live})
	w.global("key", key)
	w.global("extras", w.object("java/util/WeakHashMap", values{"table": w.array(entry, stale)}))
	s := mustRead(t, w.dump())
	expect(t, "length, live and stale", "1 1024 2024", holderAt(t, s, "app.Main.extras").Shape.Length,
		holderAt(t, s, "app.Main.extras", "[]").Bytes, holderAt(t, s, "weak references").Bytes)
}

func TestASubscribersBufferIsAQueue(t *testing.T) {
	const class = "java/util/concurrent/SubmissionPublisher$BufferedSubscription"
	for capacity, want := range map[id]string{256: "queue 1 2 256 false", 1 << 30: "queue 1 2 1073741824 true"} {
		w := newWriter(8)
		w.class(class, "", "array maxCapacity:I", nil)
		w.global("clients", w.object(class, values{"array": w.array(object, 0, w.bytes(nil), w.bytes(nil), 0), "maxCapacity": capacity}))
		s := holderAt(t, mustRead(t, w.dump()), "app.Main.clients", "concurrent.SubmissionPublisher$BufferedSubscription.array").Shape
		expect(t, "shape", want, s.Kind, s.Count, s.Length, s.Capacity, s.Unlimited)
	}
}
