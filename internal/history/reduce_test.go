package history_test

import (
	"time"

	"github.com/leakhunt/leakhunt/internal/history/fleet"
	"github.com/leakhunt/leakhunt/internal/history/fleet/fleettest"
)

// reduce gives the fleet that a reader would make of client_golang's metrics, without a server.
func reduce(processes []*fleettest.Process, end time.Time, since, step time.Duration) *fleet.Fleet {
	f := &fleet.Fleet{Server: "http://prometheus.invalid", Selector: `{job="api"}`, Start: end.Add(-since), End: end, Step: step}
	seconds := int64(step.Seconds())
	stepOf := func(unix int64) int64 { return end.Unix() - (end.Unix()-unix)/seconds*seconds }
	for len(processes) > 0 {
		first := processes[0]
		in := &fleet.Instance{
			Name: first.Pod, Labels: map[string]string{"pod": first.Pod}, Workload: first.Service.Name, Pod: first.Pod, Address: first.Address,
			RestartsKnown: true, LimitBytes: int64(first.Service.Limit * fleettest.MiB),
		}
		var scrapes []fleettest.Scrape
		for ; len(processes) > 0 && processes[0].Pod == first.Pod; processes = processes[1:] {
			if len(scrapes) > 0 {
				in.Restarts = append(in.Restarts, fleet.Point{Unix: stepOf(processes[0].Started.Unix()), Value: 1})
			}
			scrapes = append(scrapes, processes[0].Scrapes...)
		}
		for len(scrapes) > 0 {
			unix, total, n := stepOf(scrapes[0].Unix), scrapes[0], 1
			for ; n < len(scrapes) && scrapes[n].Unix <= unix; n++ {
				s := scrapes[n]
				total.HeapAlloc, total.Goroutines = min(total.HeapAlloc, s.HeapAlloc), min(total.Goroutines, s.Goroutines)
				total.Runtime, total.Resident = total.Runtime+s.Runtime, total.Resident+s.Resident
			}
			for q, value := range []float64{
				fleet.Heap: total.HeapAlloc, fleet.Goroutines: total.Goroutines,
				fleet.Resident: total.Resident / float64(n), fleet.Native: (total.Resident - total.Runtime) / float64(n),
			} {
				in.Curves[q] = append(in.Curves[q], fleet.Point{Unix: unix, Value: int64(value)})
			}
			scrapes = scrapes[n:]
		}
		f.Instances = append(f.Instances, in)
	}
	return f
}
