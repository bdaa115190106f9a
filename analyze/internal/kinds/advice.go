package kinds

import "github.com/leakhunt/leakhunt/internal/snapshot"

var goAdvice = map[Kind]string{
	UnboundedChannel:  "Bound the queue, so that the producer waits or drops work when the consumer is behind. Then find out why the consumer is slow.",
	RetainedListener:  "Remove each listener when its task ends.",
	UncommittedBytes:  "Commit or flush at a size limit, and stop taking writes while over that limit, even when a commit cannot run.",
	GoroutineLeak:     "Give them a way to end: close what they wait on, or select on a context that is cancelled when their work is over.",
	GrowingCollection: "Delete entries when they are done with, or cap the collection by size or age.",
	NativeGrowth:      "Look for C memory, mappings or native handles that are not freed or closed.",
	HeapGrowth:        "Follow the allocated value to where it is stored.",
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
	switch g := f.Goroutines; {
	case g == nil || f.Language.Managed:
	case g.InLibrary && g.State != snapshot.StateLock:
		return "They are a library's. Reuse what starts them instead of making new ones, or close each when it is done with."
	case waitAdvice[g.State] != "":
		return waitAdvice[g.State]
	}
	return adviceByLanguage[f.Language.Name][kind]
}

// Advice for faults that have one fix.
const (
	senderAdvice      = "Do not start a goroutine for each send. Let the producer block on the channel, or drop work, when the consumer is behind."
	deferAdvice       = "Do not defer in a loop that runs on. Make the call at the end of each round, or move the loop's body into a function."
	chainAdvice       = "Wrap the original each time, and not the last result."
	heldOpenAdvice    = "These are accepted connections whose clients keep a request open. Find those clients, or limit how long a request may last."
	handlerAdvice     = "These are accepted connections whose handler does not return. Select on the request's context where it waits, or set a deadline."
	closeAdvice       = "Close each member when it is done with (defer Close()), and see that closing removes it from the collection."
	finalizerAdvice   = "Look for a finalizer or cleanup that blocks, or whose func or argument points back at its own object: either keeps the memory for good."
	acceptedAdvice    = "These are accepted connections. Close those that stay idle (http.Server.IdleTimeout, or a read deadline), and find the clients that leave them open."
	dialledAdvice     = "Each waits on an open connection. Close it when its work is over, or open one client and share it."
	scatteredAdvice   = "Run inspect on these snapshots to see what grew. In a longer capture, a holder that leaks gains enough to be judged alone."
	emptiedMapAdvice  = "Replace the map with a new one when it is emptied: deleting or clearing its keys never shrinks it."
	roomyBufferAdvice = "Replace a slice or buffer that has grown large, instead of cutting it to length zero."
	pooledRoomAdvice  = "Drop an object that has grown large, instead of putting it back in the pool."
)

// Advice for a JVM's faults that have one fix.
const (
	threadLocalAdvice = "Call remove() on the ThreadLocal when each task ends, in a finally block: a pooled thread never ends, and keeps its value."
	loaderAdvice      = "When an application or plug-in is unloaded, drop every reference to its objects: one is enough to keep all its classes."
)

// waitAdvice is for goroutines, by what they wait for.
var waitAdvice = map[snapshot.State]string{
	snapshot.StateSend:    "Their receiver has gone, or is behind: give the channel room for each result, or select on a context as they send.",
	snapshot.StateReceive: "Close the channel that they wait on, or cancel its context, when their work is over.",
	snapshot.StateLock:    "Find who holds the lock that they wait for: look for a path that does not unlock, or for slow work done while it is held.",
}
