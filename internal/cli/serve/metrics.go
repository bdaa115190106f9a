package serve

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

const (
	// mostHolders are served by bytes and as many by members, beside the suspects: about 400 series in all.
	mostHolders = 100
	// The names of generic types can run to pages.
	maxLabelBytes = 256
)

var (
	membersDesc = prometheus.NewDesc("leakhunt_holder_members",
		"Members of a holder's collections, or its goroutines, in the latest heap graph.", []string{"holder"}, nil)
	bytesDesc = prometheus.NewDesc("leakhunt_holder_bytes",
		"Memory that a holder keeps alive, in the latest heap graph. A holder includes those below it.", []string{"holder"}, nil)
	verdictDesc = prometheus.NewDesc("leakhunt_verdict", "1 for the current verdict, and 0 for the others.", []string{"verdict"}, nil)
	limitDesc   = prometheus.NewDesc("leakhunt_seconds_to_limit", "Time until a leak reaches the memory limit, if that is known.", nil, nil)
	spikesDesc  = prometheus.NewDesc("leakhunt_spikes_total", "Spikes of RSS that this watch has reported.", nil, nil)
)

// A holding is one holder's figures. Members is negative for one that is no collection, or only a buffer of bytes.
type holding struct{ members, bytes int64 }

// figures are what is served. They do not change.
type figures struct {
	// page and result are nil before the first snapshot.
	page    []byte
	result  *analyze.Result
	holders map[string]holding
	// spikes counts them all, since a report keeps only some. counted has those that may be listed again.
	spikes  int
	counted map[time.Time]bool
}

func (f *figures) next(page []byte, result *analyze.Result, snapshots []*snapshot.Snapshot) *figures {
	next := &figures{page: page, result: result, holders: holdersOf(result, snapshots), spikes: f.spikes, counted: map[time.Time]bool{}}
	for _, rise := range snapshots[len(snapshots)-1].Rises {
		next.counted[rise.Time] = f.counted[rise.Time]
	}
	for _, spike := range result.Spikes {
		if !next.counted[spike.Time] {
			next.spikes, next.counted[spike.Time] = next.spikes+1, true
		}
	}
	return next
}

// holdersOf picks from the latest graph of the latest process.
func holdersOf(result *analyze.Result, snapshots []*snapshot.Snapshot) map[string]holding {
	all := map[string]holding{}
	for _, s := range slices.Backward(snapshots[len(snapshots)-restart.SinceLast(snapshots):]) {
		if s.Graph != nil {
			all = byName(s.Graph.Fields)
			break
		}
	}
	chosen := map[string]holding{}
	for _, size := range []func(holding) int64{func(h holding) int64 { return h.bytes }, func(h holding) int64 { return h.members }} {
		names := slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Or(cmp.Compare(size(all[b]), size(all[a])), cmp.Compare(a, b)) })
		for _, name := range names[:min(len(names), mostHolders)] {
			chosen[name] = all[name]
		}
	}
	for _, suspect := range result.Suspects {
		if h, ok := all[label(suspect.Holder)]; ok {
			chosen[label(suspect.Holder)] = h
		}
	}
	return chosen
}

// byName leaves out the rows that are only parts of a named field. Where rows share a name, one lies in the other.
func byName(fields []*snapshot.FieldUsage) map[string]holding {
	holders := map[string]holding{}
	for _, f := range fields {
		name := label(cmp.Or(f.Holder, f.String()))
		if name == "" || f.Depth > 0 && f.Holder == "" {
			continue
		}
		h := holding{members: -1, bytes: f.Bytes}
		if f.Shape != nil && f.Shape.Kind != snapshot.ShapeBytes {
			h.members = f.Shape.Length
		} else if f.Kind == snapshot.StepGoroutine {
			h.members = f.Refs
		}
		if old, ok := holders[name]; ok {
			h = holding{max(h.members, old.members), max(h.bytes, old.bytes)}
		}
		holders[name] = h
	}
	return holders
}

func label(name string) string { return strings.ToValidUTF8(name[:min(len(name), maxLabelBytes)], "?") }

func (f *figures) collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	metrics <- prometheus.MustNewConstMetric(spikesDesc, prometheus.CounterValue, float64(f.spikes))
	if f.result == nil {
		return
	}
	for _, verdict := range []analyze.Verdict{analyze.Leak, analyze.NoLeak, analyze.Inconclusive} {
		var value int64
		if verdict == f.result.Verdict {
			value = 1
		}
		gauge(verdictDesc, value, string(verdict))
	}
	if f.result.SecondsToLimit > 0 {
		gauge(limitDesc, f.result.SecondsToLimit)
	}
	for name, h := range f.holders {
		if gauge(bytesDesc, h.bytes, name); h.members >= 0 {
			gauge(membersDesc, h.members, name)
		}
	}
}
