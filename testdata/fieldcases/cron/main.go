// Every reload of a plot schedules its nightly job again without removing the
// old one. The twin removes it.
package main

import (
	"github.com/robfig/cron/v3"

	"fieldcases/harness"
)

type plot struct {
	contours []byte
	visits   int
}

func survey() *plot {
	return &plot{contours: harness.Fill(make([]byte, 64<<10))}
}

func (p *plot) Run() { p.visits++ }

var (
	almanac = cron.New()
	latest  [8]cron.EntryID
)

func reload(n int) {
	id := &latest[n%len(latest)]
	if harness.Fixed {
		almanac.Remove(*id)
	}
	*id = harness.Must(almanac.AddJob("@every 24h", survey()))
}

func main() {
	harness.Init()
	almanac.Start()
	harness.Run(40, reload)
}
