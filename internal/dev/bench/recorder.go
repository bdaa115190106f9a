package main

import (
	"context"
	"errors"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/capture/recorder"
	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/live"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// recorderRow records each healthy server for twenty minutes, in this process and with no snapshots.
func (b *bench) recorderRow(ctx context.Context) error {
	length := time.Duration(b.scaled(int(20 * time.Minute)))
	var errs []error
	for _, s := range drivenServers {
		errs = append(errs, b.withServer(ctx, s, length+10*time.Minute, func(pid int) error { return b.record(ctx, s[0], pid, length) }))
	}
	return errors.Join(errs...)
}

func (b *bench) record(ctx context.Context, name string, pid int, length time.Duration) error {
	process, err := proc.Open(pid)
	if err != nil {
		return err
	}
	defer process.Close()
	image, err := live.Image(process)
	if err != nil {
		return err
	}
	reader, err := goheap.NewReader(image)
	if err != nil {
		return err
	}
	var log recorder.Log
	records, cpuBefore := reader.Records(), proc.OwnCPUTime()
	recording := recorder.Start(process, &log, 0)
	recording.Use(records)
	err = await.Time(ctx, length)
	recording.Stop()
	if err := errors.Join(err, process.Err()); err != nil {
		return err
	}
	if records.Len() == 0 {
		return errors.New("no allocation record was read")
	}
	b.line(name, "%s allocation records", units.Count(int64(records.Len())))
	b.atMost("share of a core", 100*ratio(proc.OwnCPUTime()-cpuBefore, length), 1, "%")
	// Every spike is such a rise, so this is the stricter count.
	b.atMost("large rises", float64(len(log.Rises())), 0, "")
	for _, r := range log.Rises() {
		b.line("    "+r.Time.Format(time.TimeOnly), "%s -> %s", units.Bytes(r.FromBytes), units.Bytes(r.PeakBytes))
	}
	return nil
}
