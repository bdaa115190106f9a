package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/cli/explore"
)

// tour is the keys to press: to the far ends of the longest lists, in every view, and a search that
// finds nothing.
const tour = "enter pgdown end enter enter p esc r esc d esc e esc esc esc / z q z enter down esc esc o end enter p end esc r end " +
	"2 enter enter end 1 / e enter end 3 end home enter enter enter end 4 enter end p esc r end esc home e end esc / z q z enter up " +
	"4 down enter end p end 4 down down enter end enter r end"

// exploreRow times each key of a tour, up to the text of the next screen. It runs the explorer in
// this process, since a terminal would add its own delay.
func (b *bench) exploreRow(ctx context.Context) error {
	for _, shape := range []string{"mixed", "list"} {
		if err := b.exploreShape(ctx, shape); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) exploreShape(ctx context.Context, shape string) error {
	objects := b.scaled(fullObjects)
	h, err := b.startBigheap(ctx, counted(objects, "objects, "+shape), load{shape: shape, objects: objects})
	if err != nil {
		return err
	}
	defer h.Stop()
	start := time.Now()
	return explore.Open(ctx, explore.Source{
		Live: capture.Options{PID: h.PID, MaxPause: ampleBudget}, ShowValues: true, Step: func(string) {}, Warn: func(string, ...any) {},
	}, func(_ context.Context, m *explore.Model) error {
		b.line("explore --pid --show-values", "first screen after %.2f s", time.Since(start).Seconds())
		var slowest time.Duration
		var slowestMove string
		screens, keys := map[string]bool{}, strings.Fields(tour)
		for i, key := range keys {
			start := time.Now()
			screen, _ := m.Press(key)
			if took := time.Since(start); took > slowest {
				slowest, slowestMove = took, fmt.Sprintf("key %d, %s", i+1, key)
			}
			screens[screen] = true
		}
		if len(screens) < len(keys)/2 {
			return errors.New("most keys of the tour led nowhere")
		}
		b.line(counted(len(keys), "keys"), "%d screens; the slowest was %s", len(screens), slowestMove)
		b.atMost("slowest move", milliseconds(slowest), 100, " ms")
		return nil
	})
}
