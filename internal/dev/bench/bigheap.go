package main

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/dev/subject"
)

// A bigheap is a running testdata/bigheap.
type bigheap struct {
	*subject.Program
	heapBytes int64
	forcedGC  time.Duration
}

func (h *bigheap) String() string {
	return fmt.Sprintf("heap %s, forced GC %.3f s", units.Bytes(h.heapBytes), h.forcedGC.Seconds())
}

// A load describes the heap to build.
type load struct {
	shape               string
	objects, goroutines int
}

// startBigheap builds a heap, and prints its size under a label.
func (b *bench) startBigheap(ctx context.Context, label string, l load) (*bigheap, error) {
	program, err := subject.Start(ctx, b.path("bigheap"), "-shape", l.shape, "-objects", strconv.Itoa(l.objects))
	if err != nil {
		return nil, err
	}
	h := &bigheap{Program: program}
	if err = h.get(ctx, fmt.Sprintf("/grow?kind=goroutines&n=%d", l.goroutines), ""); err == nil {
		err = h.collect(ctx)
	}
	if err != nil {
		h.Stop()
		return nil, err
	}
	b.line(label, "%v", h)
	return h, nil
}

// collect measures the heap, and keeps the fastest of up to three collections.
func (h *bigheap) collect(ctx context.Context) error {
	h.forcedGC = math.MaxInt64
	for run, first := 0, time.Now(); run < 3 && time.Since(first) < time.Second; run++ {
		start := time.Now()
		if err := h.get(ctx, "/mem", "HeapAlloc=%d", &h.heapBytes); err != nil {
			return err
		}
		h.forcedGC = min(h.forcedGC, time.Since(start))
	}
	return nil
}

func (h *bigheap) get(ctx context.Context, path, format string, values ...any) error {
	reply, err := request(ctx, http.MethodGet, h.URL+path)
	if err == nil {
		_, err = fmt.Sscanf(reply, format, values...)
	}
	if err != nil {
		return fmt.Errorf("bigheap %s: %w", path, err)
	}
	return nil
}

// stallDuring returns the longest time for which the target could not run its ticker.
func (h *bigheap) stallDuring(ctx context.Context, work func() error) (time.Duration, error) {
	var ms float64
	if err := h.get(ctx, "/stall", "%f ms", &ms); err != nil { // reading resets it
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	err := h.get(ctx, "/stall", "%f ms", &ms)
	return time.Duration(ms * float64(time.Millisecond)), err
}

// A captureRun is one measured run of leakhunt capture.
type captureRun struct {
	cost
	graphSnapshot
	stall time.Duration
	// heapErrorPercent compares leakhunt's reachable bytes with the target's own figure.
	heapErrorPercent float64
}

func (c captureRun) String() string {
	exactness := "exact"
	if c.Approximate {
		exactness = "approximate"
	}
	return fmt.Sprintf("%v, stall %.1f ms (%.1f by its own count), %s, heap %+.2f%%",
		c.cost, milliseconds(c.stall), c.PauseMS, exactness, c.heapErrorPercent)
}

func (b *bench) capture(ctx context.Context, h *bigheap, flags ...string) (captureRun, error) {
	folder := b.path("capture")
	defer os.RemoveAll(folder)
	args := append([]string{"capture", "--pid", strconv.Itoa(h.PID), "-n", "1", "-o", folder}, flags...)
	var c captureRun
	stall, err := h.stallDuring(ctx, func() (err error) {
		c.cost, c.graphSnapshot, err = b.measureGraph(ctx, args...)
		return err
	})
	c.stall = stall
	c.heapErrorPercent = 100 * ratio(c.HeapBytes-h.heapBytes, h.heapBytes)
	return c, err
}

func milliseconds(d time.Duration) float64 { return ratio(d, time.Millisecond) }
