package kinds

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/names"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Resource is something that the standard library keeps until its caller ends it.
type Resource struct {
	// Name is a plural.
	Name   string
	Advice string
	kind   Kind
	// The rest are prefixes of functions' names. opens are those that the program calls, makes those
	// under which the resource's own memory is allocated, and runs those of its goroutines.
	opens, makes, runs []string
	// pooled is set if other resources have the same makes, so that only opens tells them apart.
	pooled bool
	// wraps is set if the program's own code, such as a driver or a dialler, makes a part of it.
	wraps bool
}

func methodsOf(pkg, list string) []string {
	return lists.Map(strings.Fields(list), func(name string) string { return pkg + "." + name })
}

var (
	sqlConnections = methodsOf("database/sql", "(*DB).conn (*DB).openNewConnection")

	timerResource = &Resource{
		Name: "timers", kind: RetainedListener, Advice: "Stop each timer or ticker when its work ends (defer t.Stop()).",
		opens: methodsOf("time", "AfterFunc"), makes: methodsOf("time", "AfterFunc"),
	}
	contextResource = &Resource{
		Name: "contexts that can be cancelled", kind: RetainedListener,
		Advice: "Cancel each derived context when its work ends. Use defer cancel(), but not in a loop that runs on.",
		opens:  methodsOf("context", "WithCancel WithTimeout WithDeadline"), makes: methodsOf("context", "WithCancel WithDeadline (*cancelCtx).Done"),
		runs: methodsOf("context", "(*cancelCtx).propagateCancel"),
	}
)

// resources are in order: the first that fits is meant.
var resources = []*Resource{
	{
		Name: "open HTTP client connections", kind: GoroutineLeak, wraps: true,
		Advice: "Close every response's body (defer resp.Body.Close()), and share one http.Transport.",
		opens:  methodsOf("net/http", "(*Client). (*Transport).RoundTrip Get Head Post NewRequest"),
		makes:  methodsOf("net/http", "(*Transport).dialConn (*persistConn).addTLS (*persistConn).readLoop (*persistConn).writeLoop"),
		runs:   methodsOf("net/http", "(*persistConn).readLoop (*persistConn).writeLoop (*http2ClientConn).readLoop"),
	},
	{
		Name: "open sql.Rows", kind: GrowingCollection, pooled: true, wraps: true,
		Advice: "Close the sql.Rows on every path (defer rows.Close()): until then each keeps its connection.",
		opens:  methodsOf("database/sql", "(*DB).Query (*Tx).Query (*Stmt).Query (*Conn).Query"),
		makes:  sqlConnections, runs: methodsOf("database/sql", "(*Rows).awaitDone"),
	},
	{
		Name: "open sql.Tx", kind: GrowingCollection, pooled: true, wraps: true,
		Advice: "End the sql.Tx on every path (defer tx.Rollback()): until then each keeps its connection.",
		opens:  methodsOf("database/sql", "(*DB).Begin (*Conn).Begin"),
		makes:  sqlConnections, runs: methodsOf("database/sql", "(*Tx).awaitDone"),
	},
	{
		Name: "open sql.Stmt", kind: GrowingCollection, wraps: true,
		Advice: "Close each sql.Stmt (defer stmt.Close()), or prepare it once and share it.",
		opens:  methodsOf("database/sql", "(*DB).Prepare (*Conn).Prepare"), makes: methodsOf("database/sql", "(*DB).prepareDC"),
	},
	{
		Name: "open database connections", kind: GrowingCollection, wraps: true,
		Advice: "Close every sql.Rows and sql.Conn, and end every sql.Tx: until then each keeps its connection.",
		opens:  methodsOf("database/sql", "(*DB).Conn"), makes: sqlConnections,
	},
	{
		Name: "open sql.DB pools", kind: GoroutineLeak,
		Advice: "Open one sql.DB and share it, or close each one: it is a pool, with a goroutine of its own.",
		opens:  methodsOf("database/sql", "Open"), makes: methodsOf("database/sql", "OpenDB"), runs: methodsOf("database/sql", "(*DB).connectionOpener"),
	},
	contextResource,
	{
		Name: "contexts with values", kind: HeapGrowth, makes: methodsOf("context", "WithValue"),
		Advice: "Look for a context that is wrapped again and again (ctx = context.WithValue(ctx, ...) in a loop), or kept after its request.",
	},
	timerResource,
	{
		// Since Go 1.23 the runtime does not keep these, so the kind depends on what does.
		Name: "timers and tickers", kind: HeapGrowth,
		Advice: "Stop each timer or ticker when its work ends, and end the goroutine that waits on it.",
		makes:  methodsOf("time", "NewTimer NewTicker"),
	},
	{
		Name: "open HTTP server connections", kind: GoroutineLeak, Advice: acceptedAdvice,
		makes: methodsOf("net/http", "(*conn).serve (*Server).Serve"), runs: methodsOf("net/http", "(*conn).serve (*connReader).backgroundRead"),
	},
	{
		Name: "timers", kind: GoroutineLeak, runs: []string{"java.util.TimerThread.run", "util.TimerThread.run"},
		Advice: "Call cancel() on each Timer when its owner stops, or share one: its thread keeps its tasks, and the class loader that made it.",
	},
}

func startsWithOne(function string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(function, prefix) })
}

// ResourceRun returns the resource that has goroutines which start in a function, or nil.
func ResourceRun(function string) *Resource {
	found, _ := lists.First(resources, func(r *Resource) bool { return startsWithOne(function, r.runs) })
	return found
}

// ResourceMade returns the resource whose own memory a stack allocates, or nil.
func ResourceMade(stack snapshot.Stack) *Resource {
	found, _ := lists.First(resources, func(r *Resource) bool {
		for _, f := range stack {
			if startsWithOne(f.Function, r.makes) {
				return !r.pooled || r.Opening(stack) != nil
			}
			if !r.wraps && !names.IsStandard(f) {
				break
			}
		}
		return false
	})
	return found
}

// Opening returns a stack from the call by which code outside the standard library opens the resource, or nil.
func (r *Resource) Opening(stack snapshot.Stack) snapshot.Stack {
	for i := 1; i < len(stack); i++ {
		if startsWithOne(stack[i-1].Function, r.opens) && !names.IsStandard(stack[i]) {
			return stack[i-1:]
		}
	}
	return nil
}
