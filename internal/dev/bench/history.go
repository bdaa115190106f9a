package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"time"

	"github.com/leakhunt/leakhunt/internal/history/fleet/fleettest"
)

// historyRow reads a week of a fleet from a real Prometheus, which shares the
// machine's cores. One instance in ten leaks.
func (b *bench) historyRow(ctx context.Context) error {
	// The samples are loaded as text: at this interval, that is 1.5 GB already.
	const scrapeInterval, week = 5 * time.Minute, 7 * 24 * time.Hour
	instances := b.scaled(1000)
	url, stop, err := fleettest.StartPrometheus(ctx, b.work, func(w io.Writer) {
		random := rand.New(rand.NewPCG(1, 1))
		end := time.Now().Add(time.Hour) // loading takes a while
		for i := range instances {
			s := fleettest.Service{Name: fmt.Sprint("s", i), Base: 300, Daily: 100, Wander: 5}
			if i%10 == 0 {
				s.HeapLeak = 5
			}
			fleettest.WriteMetrics(w, s.Simulate(random, end, week+time.Hour, scrapeInterval), "bench", fleettest.ClientGolang)
		}
	})
	if errors.Is(err, exec.ErrNotFound) {
		b.line("leakhunt history", "not run: %v", err)
		return nil
	} else if err != nil {
		return err
	}
	defer stop()
	var out bytes.Buffer
	c, err := measure(ctx, &out, b.leakhunt, "history", url, "--match", `namespace="bench"`, "--format", "json")
	if err != nil {
		return err
	}
	var report struct{ Instances []struct{ Verdict string } }
	if err := json.Unmarshal(out.Bytes(), &report); err != nil {
		return fmt.Errorf("leakhunt's report: %w", err)
	}
	verdicts := map[string]int{}
	for _, in := range report.Instances {
		verdicts[in.Verdict]++
	}
	if len(report.Instances) != instances {
		return fmt.Errorf("leakhunt judged %d of %d instances", len(report.Instances), instances)
	}
	b.line("leakhunt history, "+counted(instances, "instances"), "%s", c)
	b.line("  verdicts", "%d leak (%d do), %d inconclusive", verdicts["leak"], (instances+9)/10, verdicts["inconclusive"])
	b.atMost("time", c.wall.Seconds(), 30, " s")
	b.atMost("peak RSS", float64(c.peakRSSBytes)/1e6, 500, " MB")
	return nil
}
