// Package history says which instances of a fleet leak, from days of their metrics.
package history

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/parallel"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/history/fleet"
	"github.com/leakhunt/leakhunt/internal/history/runs"
)

// A Result is the verdict on a fleet's metrics. Its JSON form is a contract, as [analyze.Result]'s is.
type Result struct {
	Schema int `json:"schema"`
	// Verdict is Leak if any instance leaks, and NoLeak if all that still run are cleared.
	Verdict  analyze.Verdict `json:"verdict"`
	Summary  string          `json:"summary"`
	Server   string          `json:"server"`
	Selector string          `json:"selector"`
	Start    time.Time       `json:"start"`
	End      time.Time       `json:"end"`
	// Partial is set when the server may have left data out.
	Partial bool `json:"partial,omitempty"`
	// Instances come worst first.
	Instances []Instance `json:"instances"`
	// Command captures CommandFor, the worst instance that runs and is not cleared.
	Command    string         `json:"command,omitempty"`
	CommandFor string         `json:"command_for,omitempty"`
	Notes      []analyze.Note `json:"notes"`
}

// An Instance is one pod's container or one scrape target, across its restarts.
type Instance struct {
	Name    string            `json:"name"`
	Labels  map[string]string `json:"labels"`
	Verdict analyze.Verdict   `json:"verdict"`
	// Summary is a phrase that says why.
	Summary string `json:"summary"`
	// Kind is HeapGrowth, GoroutineLeak or NativeGrowth, if the metrics can tell.
	Kind analyze.Kind `json:"kind,omitempty"`
	// Running is false for an instance that was gone by the history's end.
	Running              bool      `json:"running"`
	GrowthBytesPerSecond int64     `json:"growth_bytes_per_second,omitempty"`
	GoroutinesPerHour    float64   `json:"goroutines_per_hour,omitempty"`
	Since                time.Time `json:"since,omitzero"`
	// GrowthBytes is the most that it grew in one run, with daily and shorter cycles taken out. It
	// is nil if no run was long enough.
	GrowthBytes *int64 `json:"growth_bytes,omitempty"`
	// DetectionFloorBytesPerSecond is the fastest growth that could hide in a cleared instance.
	DetectionFloorBytesPerSecond int64 `json:"detection_floor_bytes_per_second,omitempty"`
	// Restarts is nil if no metric shows them.
	Restarts       *int64 `json:"restarts,omitempty"`
	LimitBytes     int64  `json:"limit_bytes,omitempty"`
	SecondsToLimit int64  `json:"seconds_to_limit,omitempty"`

	// Metrics are what it was judged by, and Shown is the quantity that the verdict rests on.
	Metrics *fleet.Instance `json:"-"`
	Shown   fleet.Quantity  `json:"-"`
}

// Judge says which instances of a fleet leak.
func Judge(f *fleet.Fleet) *Result {
	h := &Result{
		Schema: analyze.Schema, Server: f.Server, Selector: f.Selector, Start: f.Start, End: f.End, Partial: f.Partial,
		Instances: []Instance{}, Notes: append([]analyze.Note{}, f.Notes...),
	}
	for _, e := range evidenceOf(f) {
		h.Instances = append(h.Instances, e.judge())
	}
	slices.SortStableFunc(h.Instances, worstFirst)
	h.conclude()
	h.noteWhatIsMissing()
	h.suggestCapture()
	return h
}

func evidenceOf(f *fleet.Fleet) []instanceEvidence {
	all := make([]instanceEvidence, len(f.Instances))
	parallel.ForEach(len(all), func(_, i int) {
		all[i] = instanceEvidence{Instance: f.Instances[i], end: f.End.Unix(), step: int64(f.Step.Seconds())}
		for q := range fleet.Quantities {
			all[i].runs[q] = runs.Of(f.Instances[i], q, f.End.Unix())
		}
	})
	for q := range fleet.Quantities {
		workloads := map[string][][]*runs.Run{}
		for _, e := range all {
			workloads[e.Workload] = append(workloads[e.Workload], e.runs[q])
		}
		for _, instances := range workloads {
			runs.JudgeTogether(instances)
		}
	}
	return all
}

// worstFirst puts first what will be killed soonest, and then what grows fastest.
func worstFirst(a, b Instance) int {
	group := func(in Instance) int {
		n := 2 * slices.Index([]analyze.Verdict{analyze.Leak, analyze.Inconclusive, analyze.NoLeak}, in.Verdict)
		if !in.Running {
			n++
		}
		return n
	}
	return cmp.Or(
		cmp.Compare(group(a), group(b)),
		cmp.Compare(cmp.Or(a.SecondsToLimit, math.MaxInt64), cmp.Or(b.SecondsToLimit, math.MaxInt64)),
		cmp.Compare(b.GrowthBytesPerSecond, a.GrowthBytesPerSecond),
		cmp.Compare(b.GoroutinesPerHour, a.GoroutinesPerHour),
	)
}

func (h *Result) count(is func(Instance) bool) (n int64) {
	for _, in := range h.Instances {
		if is(in) {
			n++
		}
	}
	return n
}

func (h *Result) note(code, format string, args ...any) {
	h.Notes = append(h.Notes, analyze.Note{Code: code, Message: fmt.Sprintf(format, args...)})
}

// some writes "3 of 40 instances".
func (h *Result) some(n int64) string {
	if len(h.Instances) == 1 {
		return "the one instance"
	}
	return fmt.Sprintf("%s of %s instances", units.Count(n), units.Count(int64(len(h.Instances))))
}

func (h *Result) conclude() {
	// Instances that have gone matter only if they leaked, or if there are no others.
	anyRuns := h.count(func(in Instance) bool { return in.Running }) > 0
	matters := func(in Instance) bool { return in.Running || !anyRuns }
	open := h.count(func(in Instance) bool { return matters(in) && in.Verdict == analyze.Inconclusive })
	h.Verdict = analyze.Inconclusive
	switch {
	case len(h.Instances) == 0:
		h.Summary = "no memory metric matches the selector"
		h.note("no-match", "Check --match and --since. The labels must be on a runtime's metrics, such as "+
			"go_memstats_heap_alloc_bytes and jvm_gc_live_data_size_bytes, or on cAdvisor's, such as container_memory_rss.")
	case h.Instances[0].Verdict == analyze.Leak:
		h.Verdict, h.Summary = analyze.Leak, h.leakSummary()
	case open > 0:
		h.Summary = h.some(open) + " could not be cleared"
		h.note("undecided", "Two days of one run tell a leak from a daily cycle and a warm-up. Look again later, or with a longer --since; "+
			"for runs of under two hours, use a shorter one, which has finer steps. A capture can decide now.")
	case h.Partial:
		h.Summary = "nothing leaks in what was read, but the server may have left data out"
	default:
		h.Verdict, h.Summary = analyze.NoLeak, h.clearSummary(matters)
	}
	if len(h.Instances) > 0 && !anyRuns {
		h.note("ended", "No instance that matches was still scraped at the end of the history.")
	}
}

func (h *Result) leakSummary() string {
	worst := h.Instances[0]
	summary := "likely in " + h.some(h.count(func(in Instance) bool { return in.Verdict == analyze.Leak }))
	switch {
	case !worst.Running:
		summary += ", though none of those still runs"
	case worst.SecondsToLimit > 0:
		summary += "; the first reaches its limit in about " + units.Duration(time.Duration(worst.SecondsToLimit)*time.Second)
	}
	return summary
}

func (h *Result) clearSummary(matters func(Instance) bool) string {
	var floor int64
	for _, in := range h.Instances {
		if matters(in) {
			floor = max(floor, in.DetectionFloorBytesPerSecond)
		}
	}
	n := h.count(matters)
	summary := fmt.Sprintf("nothing grows faster than %s in %s", units.Rate(floor), h.some(n))
	if n < int64(len(h.Instances)) {
		summary += "; the others have gone"
	}
	if h.count(func(in Instance) bool { return matters(in) && !hasResident(in.Metrics) }) > 0 {
		summary += "; native memory was not measured everywhere"
	}
	return summary
}

func hasResident(in *fleet.Instance) bool {
	return len(in.Curves[fleet.Resident])+len(in.Curves[fleet.WorkingSet]) > 0
}

func (h *Result) noteWhatIsMissing() {
	note := func(code, message string, is func(Instance) bool) {
		if n := h.count(is); n > 0 {
			h.note(code, message, h.some(n))
		}
	}
	note("no-runtime-metrics", "For %s there is no metric of the live heap, so a leak has no kind, and is seen only if "+
		"it raises resident memory. Where there is one, match on labels that it has too, such as namespace and pod.",
		func(in Instance) bool { return len(in.Metrics.Curves[fleet.Heap]) == 0 })
	note("no-rss", "For %s there is no process_resident_memory_bytes or container metric, so native memory was not seen.",
		func(in Instance) bool { return !hasResident(in.Metrics) })
	note("working-set", "For %s there is only the working set, which includes file cache. Keep container_memory_rss to tell them apart.",
		func(in Instance) bool {
			return in.Shown == fleet.WorkingSet && len(in.Metrics.Curves[fleet.Resident]) == 0
		})
	note("no-restarts", "For %s no metric shows restarts, so a leak that is killed within a day can look like a cycle. "+
		"Export process_start_time_seconds.",
		func(in Instance) bool { return in.Restarts == nil })
}

// suggestCapture writes the command that looks inside the worst instance. Its labels
// are quoted, since anyone who can name a target may choose them.
func (h *Result) suggestCapture() {
	i := slices.IndexFunc(h.Instances, func(in Instance) bool { return in.Running && in.Verdict != analyze.NoLeak })
	if i < 0 {
		return
	}
	in := h.Instances[i].Metrics
	h.CommandFor = in.Name
	_, port, _ := net.SplitHostPort(in.Address)
	switch _, portErr := strconv.ParseUint(port, 10, 16); {
	case in.Pod != "":
		h.Command = "leakhunt capture --pod " + wording.ShellWord(strings.TrimPrefix(in.Namespace+"/"+in.Pod, "/"))
		if in.Container != "" {
			h.Command += " -c " + wording.ShellWord(in.Container)
		}
	case in.Java:
		h.Command = "leakhunt capture --pid PID"
		h.note("capture", "A JVM is read by its pid: run the command on the instance's host, where `leakhunt ps` lists the pids.")
	case portErr == nil:
		// With its scheme, no address can be taken for a flag or a socket.
		h.Command = "leakhunt capture " + wording.ShellWord("http://"+in.Address)
		h.note("capture", "Metrics do not say where pprof is served: change the port in the command if it is not %s.", port)
	default:
		h.Command = "leakhunt capture --pid PID"
		h.note("capture", "The labels give no address: run the command on the instance's host, where `leakhunt ps` lists the pids.")
	}
}
