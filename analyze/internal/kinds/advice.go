package kinds

var goAdvice = map[Kind]string{
	UnboundedChannel:  "Bound the queue, so that the producer waits or drops work when the consumer is behind. Then find out why the consumer is slow.",
	RetainedListener:  "Remove each listener when its task ends: have the registration return an unsubscribe func, and defer it.",
	UncommittedBytes:  "Commit or flush at a size limit, and stop taking writes while over that limit, even when a commit cannot run.",
	GoroutineLeak:     "Give these goroutines a way to end: close what they wait on, or select on a context that is cancelled when their work is over.",
	GrowingCollection: "Delete entries when they are done with, or cap the collection by size or age. Clone small slices that pin large buffers.",
	NativeGrowth:      "Look at cgo and mmap: free each C allocation, close native handles, and commit open transactions of embedded databases. heaptrack or jemalloc's profiler shows who allocates.",
	HeapGrowth:        "Follow the allocated value to where it is stored, or run capture with --pid on the same machine to have the field named.",
}

var jvmAdvice = map[Kind]string{
	UnboundedChannel:  "Give the queue or channel a capacity (ArrayBlockingQueue, buffer(n)), so that the producer waits when the consumer is behind. Then find out why the consumer is slow.",
	RetainedListener:  "Unregister each listener when its task ends, in a finally block or close().",
	UncommittedBytes:  goAdvice[UncommittedBytes],
	GoroutineLeak:     "End these threads: shut their executor down, or interrupt them when their work is over.",
	GrowingCollection: "Remove entries when they are done with, or use a cache that is bounded by size or age.",
	NativeGrowth:      "Close native handles and release direct buffers when they are done with. -XX:NativeMemoryTracking=summary shows the JVM's own share.",
	HeapGrowth:        "Run inspect on these dumps to see which classes grew.",
}

var adviceByLanguage = map[string]map[Kind]string{"Go": goAdvice, "Java": jvmAdvice}

func adviceFor(kind Kind, f Facts) string {
	if kind == HeapGrowth && f.Scattered {
		return scatteredAdvice
	}
	return adviceByLanguage[f.Language.Name][kind]
}

// Advice for faults that have one fix.
const (
	contextAdvice     = "Call the cancel func of each derived context when its work ends (defer cancel()): until then the parent keeps it."
	httpBodyAdvice    = "Close every HTTP response body (defer resp.Body.Close()) and share one http.Transport: each open connection keeps two goroutines and their buffers."
	senderAdvice      = "Do not start a goroutine for each send: let the producer block on the channel, or drop work, when the consumer is behind."
	deferAdvice       = "Do not defer in a loop that runs on: deferred calls, and all that they capture, wait for the function to return. Move the loop's body into a function."
	closeAdvice       = "Close each member, or whatever was opened on it, when it is done with (defer Close()), and see that closing removes it from the collection."
	finalizerAdvice   = "Look for a finalizer or cleanup that blocks, or whose func or argument points back at its own object: either keeps the memory for good."
	pinnedAdvice      = "Copy the part that is kept (bytes.Clone, strings.Clone), so that it does not pin the whole buffer, and cap the collection."
	acceptedAdvice    = "Close connections that stay idle (http.Server.IdleTimeout, or a read deadline), and find the clients that leave them open."
	dialledAdvice     = "Open one client and share it, or close each one when its call is over: every open connection keeps goroutines and buffers."
	lockAdvice        = "Find who holds the lock that they wait for: look for a path that does not unlock, or for slow work done while it is held."
	scatteredAdvice   = "Run inspect on these snapshots to see what grew. In a longer capture, a holder that leaks gains enough to be judged alone."
	emptiedMapAdvice  = "Replace a map with a new one when it is emptied: deleting or clearing its keys never shrinks it."
	roomyBufferAdvice = "Replace a slice or buffer that has grown large, instead of cutting it to length zero."
	pooledRoomAdvice  = "Drop an object that has grown large, instead of putting it back in the pool."
	timerAdvice       = "Stop each timer or ticker when its work ends: until it fires or is stopped, the runtime keeps it and all that its func captures."
)

// Advice for a JVM's faults that have one fix.
const (
	threadLocalAdvice = "Call remove() on the ThreadLocal when each task ends, in a finally block: a pooled thread never ends, and keeps its value."
	loaderAdvice      = "When an application or plug-in is unloaded, drop every reference to its objects: one is enough to keep all its classes."
)

// standardAdvice is for the goroutines that the standard library starts for its caller.
var standardAdvice = map[string]string{
	"http.(*persistConn).readLoop":  httpBodyAdvice,
	"http.(*persistConn).writeLoop": httpBodyAdvice,
	"util.TimerThread.run":          "Call cancel() on each Timer when its owner stops, or share one: its thread keeps its tasks, and the class loader that made it.",
	"sql.(*Rows).awaitDone":         "Close every sql.Rows (defer rows.Close()): until then it keeps its connection and a goroutine.",
	"sql.(*Tx).awaitDone":           "End every sql.Tx (defer tx.Rollback()): until then it keeps its connection and a goroutine.",
	"sql.(*DB).connectionOpener":    "Open one sql.DB and share it, or close each one: it is a pool, with a goroutine of its own.",
}

// HasKnownCause reports whether the standard library started the goroutines for
// something that its caller must close.
func (g *Goroutines) HasKnownCause() bool { return standardAdvice[g.Function] != "" }
