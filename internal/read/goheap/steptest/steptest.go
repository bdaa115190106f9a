//go:build linux && (amd64 || arm64)

// Package steptest lets the test of one of the reader's steps read the test's own
// process, where it knows the address and type of every object that it made. A
// test binary has no DWARF, so all is read as from a stripped program.
package steptest

import (
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"unsafe"

	"github.com/leakhunt/leakhunt/internal/base/bigarray"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/frames"
	"github.com/leakhunt/leakhunt/internal/read/goheap/heapcopy"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
	"github.com/leakhunt/leakhunt/internal/read/goheap/live"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/read/goheap/walk"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Addr returns where an object lies.
func Addr[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }

// Image returns the test's own memory. No collection runs until the test ends.
func Image(t testing.TB) image.Image {
	runtime.GC()
	percent := debug.SetGCPercent(-1)
	t.Cleanup(func() { debug.SetGCPercent(percent) })
	process, err := proc.Open(os.Getpid())
	Must(t, err)
	t.Cleanup(func() { _ = process.Close() })
	source, err := live.Image(process)
	Must(t, err)
	return source
}

// Find finds the runtime in an image.
func Find(t testing.TB, source image.Image) *heapcopy.Process {
	binary, err := gobin.Open(source.Executable())
	Must(t, err)
	process, err := heapcopy.Find(source, binary)
	Must(t, err)
	return process
}

// Copy copies the test's heap, without a pause.
func Copy(t testing.TB) *heapcopy.Copy {
	copied, err := Find(t, Image(t)).Copy(t.Context(), heapcopy.Limits{MaxObjects: 1 << 30})
	Must(t, err)
	t.Cleanup(copied.Release)
	return copied
}

// Set returns the test's objects, all unreached.
func Set(t testing.TB) *objects.Set {
	copied, pool := Copy(t), &bigarray.Pool{}
	t.Cleanup(pool.Release)
	info, err := copied.Binary.Index(t.Context())
	Must(t, err)
	return objects.NewSet(copied, views.NewCatalog(copied.Binary, info, &copied.Layout), pool)
}

// Walked returns the test's objects after the walk.
func Walked(t testing.TB) *objects.Set {
	set := Set(t)
	walk.Run(t.Context(), set, frames.NewUnwinder(set.Views), &walk.Names{}, func(*objects.Goroutine, []frames.Frame) {})
	return set
}

// Ref returns the heap object that p points into.
func Ref[T any](t testing.TB, set *objects.Set, p *T) objects.Ref {
	t.Helper()
	s, slot := set.Heap.Find(Addr(p))
	if s == nil {
		t.Fatalf("the %T is not in the heap", p)
	}
	return objects.Ref{Span: s, Slot: slot}
}

// TypeOf returns the binary's descriptor of T.
func TypeOf[T any](set *objects.Set) *gobin.Type {
	var value any = (*T)(nil)
	return set.Binary.StaticType(*(*uint64)(unsafe.Pointer(&value))).Elem()
}

// AwaitParked returns once a goroutine of a function waits to receive from a channel.
func AwaitParked(function string) {
	for dump := make([]byte, 1<<20); ; runtime.Gosched() {
		for g := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
			if strings.Contains(g, "[chan receive") && strings.Contains(g, function+"(") {
				return
			}
		}
	}
}
