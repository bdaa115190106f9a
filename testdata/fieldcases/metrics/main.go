// A histogram is labelled with the full path of each request, so every request
// makes a new series. The twin labels it with the route.
package main

import (
	"fmt"

	"github.com/VictoriaMetrics/metrics"

	"fieldcases/harness"
)

func clock(n int) {
	path := fmt.Sprintf("/runners/%032d/laps", n)
	if harness.Fixed {
		path = "/runners/:id/laps"
	}
	for _, leg := range []string{"start", "turn", "finish"} {
		name := fmt.Sprintf(`lap_seconds{path=%q,leg=%q}`, path, leg)
		metrics.GetOrCreateHistogram(name).Update(float64(n%50) / 10)
	}
}

func main() {
	harness.Init()
	harness.Run(1000, clock)
}
