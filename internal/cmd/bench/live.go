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

// captureRow takes an exact snapshot with the default flags. The targets beside
// the forced GC stand in for those beside goref when it is absent.
func (b *bench) captureRow(ctx context.Context) error {
	objects := b.scaled(fullObjects)
	h, err := b.startBigheap(ctx, load{shape: "mixed", objects: objects})
	if err != nil {
		return err
	}
	defer h.Stop()
	b.line(counted(objects, "objects"), "%v", h)
	c, err := b.capture(ctx, h)
	if err != nil {
		return err
	}
	b.line("leakhunt capture --pid -n 1", "%v", c)
	if c.Approximate {
		return errors.New("the snapshot is approximate; the targets are for an exact one")
	}
	b.atMost("time / forced GC", ratio(c.wall, h.forcedGC), 18, "x")
	b.atMost("stall / forced GC", ratio(c.stall, h.forcedGC), 0.7, "x")
	b.atMost("peak RSS / heap", ratio(c.peakRSSBytes, h.heapBytes), 1, "x")
	return b.compareGoref(ctx, h, c)
}

func (b *bench) compareGoref(ctx context.Context, h *bigheap, ours capture) error {
	if _, err := exec.LookPath("grf"); err != nil || b.skipSlowPeers {
		b.line("goref", "not run: grf is not on PATH, or slow peers are skipped")
		return nil
	}
	var peer cost
	stall, err := h.stallDuring(ctx, func() (err error) {
		peer, err = measure(ctx, nil, "grf", "attach", strconv.Itoa(h.PID), "-o", b.path("grf.out"))
		return err
	})
	if err != nil {
		return err
	}
	b.line("goref", "%v, stall %.1f ms", peer, milliseconds(stall))
	b.atLeast("goref's time / leakhunt's", ratio(peer.wall, ours.wall), 12)
	b.atLeast("goref's stall / leakhunt's", ratio(stall, ours.stall), 300)
	return nil
}

func (b *bench) pauseRow(ctx context.Context) error {
	objects := b.scaled(fullObjects)
	h, err := b.startBigheap(ctx, load{shape: "mixed", objects: objects})
	if err != nil {
		return err
	}
	defer h.Stop()
	b.line(counted(objects, "objects"), "%v", h)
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
		h, err := b.startBigheap(ctx, loadOf(size))
		if err != nil {
			return err
		}
		b.line(counted(size, noun), "%v", h)
		// A budget that is never reached makes both sizes do the same work.
		c, err := b.capture(ctx, h, "--max-pause", "30s")
		h.Stop()
		if err != nil {
			return err
		}
		b.line("  leakhunt", "%v", c)
		costs = append(costs, c.cost)
	}
	b.tenfold(costs[0], costs[1])
	return nil
}
