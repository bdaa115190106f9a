package views

import (
	"reflect"
	"strings"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Known reports whether a type says anything about an object.
func Known(t *gobin.Type) bool {
	return t != nil && t.Size > 0 && t.Kind != reflect.Invalid && !t.IsShape()
}

// isGeneric recognises the descriptors that generic code allocates with.
func isGeneric(t *gobin.Type) bool { return strings.Contains(t.Name, "[...]") }

// qualified returns a named type's import path and bare name.
func qualified(t *gobin.Type) string {
	if !t.Named {
		return ""
	}
	_, bare, _ := strings.Cut(t.Generic(), ".")
	return t.Package + "." + bare
}

// PartAt returns the field or element that holds a byte of t, and the byte's
// offset within that.
func PartAt(t *gobin.Type, offset uint64) (*gobin.Type, uint64) {
	if t.Kind == reflect.Array && t.Elem() != nil && t.Elem().Size > 0 {
		return t.Elem(), offset % t.Elem().Size
	}
	for _, f := range t.Fields() {
		if offset-f.Offset < f.Type.Size {
			return f.Type, offset - f.Offset
		}
	}
	return nil, 0
}

// Contains reports whether a value of type inner lies at offset in t.
func Contains(t *gobin.Type, offset uint64, inner *gobin.Type) bool {
	for depth := 0; t != nil && depth < gobin.MaxNesting; depth++ {
		if offset == 0 && t == inner {
			return true
		}
		t, offset = PartAt(t, offset)
	}
	return false
}

// The names of the runtime's roots.
const (
	RootRuntime    = "runtime"
	RootTimers     = "runtime timers"
	RootFinalizers = "finalizers"
	RootCleanups   = "cleanups"
	RootWeak       = "weak pointers"
	// RootGoroutines has a record for each of the most goroutines that ever ran at once.
	RootGoroutines = "goroutine records, kept for reuse"
	// RootPools is the list of all pools. It keeps one that its owner has dropped for two more collections.
	RootPools = "sync.Pool"
)

// bookkeeping lists the types that make poor holders, with the root that they count under.
var bookkeeping = map[string]string{
	"runtime.g": RootRuntime, "runtime.m": RootRuntime, "runtime.p": RootRuntime, "runtime.sudog": RootRuntime,
	"runtime.timers": RootRuntime,
	"runtime.timer":  RootTimers, "runtime.timeTimer": RootTimers, "time.Timer": RootTimers, "time.Ticker": RootTimers,
}

// RuntimeLabel returns the label of one of the runtime's roots.
func (c *Catalog) RuntimeLabel(name string) heapgraph.LabelID {
	if name == RootPools {
		return c.Labels.Extend(0, snapshot.Step{Kind: snapshot.StepWeak, Name: name}) | TakenLast
	}
	return c.Labels.Extend(0, snapshot.Step{Kind: snapshot.StepRuntime, Name: name})
}

// TimerQueueOffset finds the field that says which queue a timer is in.
func (c *Catalog) TimerQueueOffset(v *View) (uint64, bool) {
	for _, path := range [][]string{{"ts"}, {"timer", "ts"}, {"pp"}, {"r", "pp"}} {
		if f, ok := v.Type.Field(path...); ok {
			return f.Offset, true
		}
	}
	return 0, false
}
