package pipeline

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/leakhunt/leakhunt/internal/base/await"
)

// An export is 192 MiB, and takes about three seconds.
const (
	exportRows           = 12 << 10
	exportBytesPerSecond = 128 << 20
	firstExportAfter     = 4 * time.Second
	exportEvery          = time.Minute
)

// An exporter copies one whole table to the object store, now and then.
type exporter struct {
	database *database
	reading  *rate.Limiter
	upload   func(context.Context, Record)
	inMemory bool
}

func (e *exporter) run(ctx context.Context) error {
	for wait := firstExportAfter; await.Time(ctx, wait) == nil; wait = exportEvery {
		if err := e.exportTable(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) exportTable(ctx context.Context) error {
	var rows []Record
	for id := range int64(exportRows) {
		if err := e.reading.WaitN(ctx, rowBytes); err != nil {
			return err
		}
		rows = append(rows, e.database.readRow(id))
		// The fix for the spike is to send each row as it is read.
		if e.inMemory && id < exportRows-1 {
			continue
		}
		for _, row := range rows {
			e.upload(ctx, row)
		}
		rows = rows[:0]
	}
	return nil
}
