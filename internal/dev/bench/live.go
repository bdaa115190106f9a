package main

import (
	"context"
	"errors"
	"math"
	"os/exec"
	"strconv"
	"time"
)

// fullObjects makes a mixed heap of 1.09 GB.
const fullObjects = 10_000_000

// ampleBudget is a pause that is never reached, so that every size does the same work.
const ampleBudget = 30 * time.Second

// captureRow takes an exact snapshot with the default flags. It compares the cost with the target's
// own forced GC, which needs no other tool, and with goref if that is installed.
func (b *bench) captureRow(ctx context.Context) error {
	objects := b.scaled(fullObjects)
	h, err := b.startBigheap(ctx, counted(objects, "objects"), load{shape: "mixed", objects: objects})
	if err != nil {
		return err
	}
	defer h.Stop()
	c, err := b.capture(ctx, h)
	if err != nil {
		return err
	}
	b.line("leakhunt capture --pid -n 1", "%v", c)
	if c.Approximate {
		return errors.New("the snapshot is approximate; the targets are for an exact one")
	}
	b.atMost("time / forced GC", ratio(c.wall, h.forcedGC), 11, "x")
	b.atMost("stall / forced GC", ratio(c.stall, h.forcedGC), 0.7, "x")
	b.atMost("peak RSS / heap", ratio(c.peakRSSBytes, h.heapBytes), 0.4, "x")
	if err := b.checkGuard(ctx, h.PID, c.cost); err != nil {
		return err
	}
	return b.compareGoref(ctx, h, c)
}

// hasGoref reports whether goref can be run, and prints a line if it cannot.
func (b *bench) hasGoref() bool {
	if _, err := exec.LookPath("grf"); err != nil || b.skipSlowPeers {
		b.line("goref", "not run: grf is not on PATH, or slow peers are skipped")
		return false
	}
	return true
}

func (b *bench) goref(ctx context.Context, pid int) (cost, error) {
	return measure(ctx, nil, "grf", "attach", strconv.Itoa(pid), "-o", b.path("grf.out"))
}

func (b *bench) compareGoref(ctx context.Context, h *bigheap, ours captureRun) error {
	if !b.hasGoref() {
		return nil
	}
	var peer cost
	stall, err := h.stallDuring(ctx, func() (err error) {
		peer, err = b.goref(ctx, h.PID)
		return err
	})
	if err != nil {
		return err
	}
	b.line("goref", "%v, stall %.1f ms", peer, milliseconds(stall))
	b.atLeast("goref's time / leakhunt's", ratio(peer.wall, ours.wall), 20)
	b.atLeast("goref's stall / leakhunt's", ratio(stall, ours.stall), 300)
	return nil
}

func (b *bench) pauseRow(ctx context.Context) error {
	objects := b.scaled(fullObjects)
	h, err := b.startBigheap(ctx, counted(objects, "objects"), load{shape: "mixed", objects: objects})
	if err != nil {
		return err
	}
	defer h.Stop()
	for _, budget := range []time.Duration{20 * time.Millisecond, 0} {
		c, err := b.capture(ctx, h, "--max-pause", budget.String())
		if err != nil {
			return err
		}
		b.line("--max-pause "+budget.String(), "%v", c)
		if budget > 0 {
			b.atMost("stall", milliseconds(c.stall), 40, " ms")
		} else { // a stall can still come from sharing the cores
			b.atMost("pause", c.PauseMS, 0, " ms")
		}
		b.atMost("heap's error", math.Abs(c.heapErrorPercent), 2, "%")
	}
	return nil
}

func (b *bench) objectsRow(ctx context.Context) error {
	return b.captureTenfold(ctx, b.scaled(5_000_000), "objects", func(n int) load {
		return load{shape: "mixed", objects: n}
	})
}

func (b *bench) goroutinesRow(ctx context.Context) error {
	return b.captureTenfold(ctx, b.scaled(10_000), "goroutines", func(n int) load {
		return load{shape: "mixed", goroutines: n}
	})
}

func (b *bench) shapesRow(ctx context.Context) error {
	var errs []error
	for _, shape := range []string{"list", "doubly", "map", "pointers", "random"} {
		errs = append(errs, b.captureTenfold(ctx, b.scaled(fullObjects/10), "objects, "+shape, func(n int) load {
			return load{shape: shape, objects: n}
		}))
	}
	return errors.Join(errs...)
}

// captureTenfold captures a load of size n, then one of ten times that.
func (b *bench) captureTenfold(ctx context.Context, n int, noun string, loadOf func(int) load) error {
	var costs []cost
	for _, size := range []int{n, 10 * n} {
		c, _, err := b.captureLoad(ctx, counted(size, noun), loadOf(size))
		if err != nil {
			return err
		}
		costs = append(costs, c)
	}
	b.tenfold(costs[0], costs[1])
	return nil
}

// denseRow captures the heaps that have most pointers, and most objects, to the byte.
func (b *bench) denseRow(ctx context.Context) error {
	const tinyObjectBytes = 16
	var errs []error
	for _, dense := range []struct {
		noun         string
		load         load
		mostOverHeap float64
	}{
		{"pointers in a slice", load{shape: "slice", objects: b.scaled(60_000_000)}, 1.5},
		{"objects of 16 bytes", load{shape: "tiny", objects: b.scaled(300 << 20 / tinyObjectBytes)}, 3},
	} {
		c, heapBytes, err := b.captureLoad(ctx, counted(dense.load.objects, dense.noun), dense.load)
		if errs = append(errs, err); err == nil {
			b.atMost("peak RSS / heap", ratio(c.peakRSSBytes, heapBytes), dense.mostOverHeap, "x")
		}
	}
	return errors.Join(errs...)
}

// captureLoad takes one exact snapshot of a new heap, and checks the guard against it.
func (b *bench) captureLoad(ctx context.Context, label string, l load) (_ cost, heapBytes int64, err error) {
	h, err := b.startBigheap(ctx, label, l)
	if err != nil {
		return cost{}, 0, err
	}
	defer h.Stop()
	c, err := b.capture(ctx, h, "--max-pause", ampleBudget.String())
	if err != nil {
		return cost{}, 0, err
	}
	b.line("  leakhunt", "%v", c)
	return c.cost, h.heapBytes, b.checkGuard(ctx, h.PID, c.cost)
}
