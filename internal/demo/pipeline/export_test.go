package pipeline

import (
	"context"
	"testing"

	"golang.org/x/time/rate"
)

func TestOnlyTheFaultyExportReadsTheWholeTableFirst(t *testing.T) {
	for inMemory, wantRead := range map[bool]int{true: exportRows, false: 1} {
		// The limiter never refills, so what it has given out is what was read.
		const budget = exportRows * rowBytes
		reading := rate.NewLimiter(1e-9, budget)
		ctx, cancel := context.WithCancel(t.Context())
		read := 0
		e := &exporter{database: &database{}, reading: reading, inMemory: inMemory, upload: func(context.Context, Record) {
			read = (budget - int(reading.Tokens())) / rowBytes
			cancel()
		}}
		if _ = e.exportTable(ctx); read != wantRead {
			t.Errorf("with the fault %v, %d rows were read before the first was sent", inMemory, read)
		}
	}
}
