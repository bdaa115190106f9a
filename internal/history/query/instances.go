package query

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/leakhunt/leakhunt/internal/history/fleet"
	"github.com/leakhunt/leakhunt/internal/snapshot/restart"
)

// A target is the series that have the same labels. A restart can make a new one:
// a container gets a new id, and a pod a new address.
type target struct {
	labels      model.Metric
	curves      [metrics]fleet.Curve
	first, last int64
	isContainer bool
}

func (t *target) add(m metric, curve fleet.Curve) {
	t.curves[m] = curve
	t.first, t.last = min(cmp.Or(t.first, curve[0].Unix), curve[0].Unix), max(t.last, curve.Last().Unix)
	t.isContainer = t.isContainer || m >= containerRSS
}

// An owner is a pod, a named container on a host, or else one whole set of labels.
type owner struct {
	cluster, namespace, pod string
	host, name              string
	labels                  model.Fingerprint
}

// An identity is what stays the same across restarts.
type identity struct {
	owner
	container string
}

func identify(m model.Metric) identity {
	switch pod := cmp.Or(m["pod"], m["kubernetes_pod_name"], m["pod_name"], m["k8s_pod_name"]); {
	case pod != "":
		namespace := cmp.Or(m["namespace"], m["kubernetes_namespace"], m["k8s_namespace_name"])
		container := cmp.Or(m["container"], m["k8s_container_name"])
		return identity{owner{cluster: string(m["cluster"]), namespace: string(namespace), pod: string(pod)}, string(container)}
	case m["name"] != "" && m["id"] != "":
		return identity{owner: owner{host: string(m["instance"]), name: string(m["name"])}}
	}
	return identity{owner: owner{labels: m.Fingerprint()}}
}

// A succession is the targets of one identity that followed one another.
type succession []*target

func (s succession) latest() *target { return s[len(s)-1] }

// successions keeps targets that ran side by side apart: they are two processes, or
// one that is scraped twice, and their values must not be mixed.
func successions(targets []*target, step time.Duration) (all []succession) {
	for _, t := range targets {
		i := slices.IndexFunc(all, func(s succession) bool { return s.latest().last <= t.first+int64(step.Seconds()) })
		if i < 0 {
			i, all = len(all), append(all, nil)
		}
		all[i] = append(all[i], t)
	}
	return all
}

// curve joins the targets' values. Where two share a step, the newer counts.
func (s succession) curve(m metric) (joined fleet.Curve) {
	if len(s) == 1 {
		return s[0].curves[m]
	}
	for _, t := range s {
		for len(joined) > 0 && len(t.curves[m]) > 0 && joined.Last().Unix >= t.curves[m][0].Unix {
			joined = joined[:len(joined)-1]
		}
		joined = append(joined, t.curves[m]...)
	}
	return joined
}

// peak returns the highest value of any of the metrics.
func (s succession) peak(among ...metric) (bytes int64) {
	for _, t := range s {
		for _, m := range among {
			for _, p := range t.curves[m] {
				bytes = max(bytes, p.Value)
			}
		}
	}
	return bytes
}

// restarts come from the start time or, for containers, from new ids.
func (s succession) restarts() (restarts fleet.Curve, known bool) {
	if len(s) == 0 {
		return nil, false
	}
	starts := s.curve(processStart)
	if s[0].isContainer {
		starts = s.curve(containerStart)
	}
	counts := map[int64]int64{}
	if s[0].isContainer || len(starts) == 0 {
		for _, t := range s[1:] {
			counts[t.first]++
		}
	}
	for i := 1; i < len(starts); i++ {
		if starts[i].Value-starts[i-1].Value > int64(restart.StartTimeSlack.Seconds()) {
			counts[starts[i].Unix] = max(counts[starts[i].Unix], 1)
		}
	}
	// A start time also changes by rounding, so changes count only beside a true restart.
	for _, changes := range s.curve(processStartChanges) {
		if counts[changes.Unix] > 0 {
			counts[changes.Unix] = changes.Value
		}
	}
	for _, unix := range slices.Sorted(maps.Keys(counts)) {
		restarts = append(restarts, fleet.Point{Unix: unix, Value: counts[unix]})
	}
	return restarts, len(starts) > 0 || s[0].isContainer && s[0].labels["id"] != ""
}

// instancesOf joins each process to its container, and both to their successors.
func instancesOf(targets map[model.Fingerprint]*target, step time.Duration) (instances []*fleet.Instance) {
	ordered := slices.SortedFunc(maps.Keys(targets), func(a, b model.Fingerprint) int {
		return cmp.Or(cmp.Compare(targets[a].first, targets[b].first), cmp.Compare(targets[a].last, targets[b].last), cmp.Compare(a, b))
	})
	processes, containers := map[identity][]*target{}, map[identity][]*target{}
	peaks := sizes{}
	for _, fingerprint := range ordered {
		t := targets[fingerprint]
		id := identify(t.labels)
		if !t.isContainer {
			processes[id] = append(processes[id], t)
			continue
		}
		containers[id] = append(containers[id], t)
		if peaks[id.owner] == nil {
			peaks[id.owner] = containerSizes{}
		}
		peaks[id.owner][id.container] = max(peaks[id.owner][id.container], succession{t}.peak(containerRSS, workingSet))
	}
	joined := map[identity]bool{}
	for id, targets := range processes {
		need := leastMemory(succession(targets).peak(heap, javaHeap), succession(targets).peak(processRSS))
		id.container = peaks[id.owner].holderOf(need, id.container)
		var container succession
		if all := successions(containers[id], step); len(all) == 1 {
			container, joined[id] = all[0], true
		}
		for _, process := range successions(targets, step) {
			instances = append(instances, newInstance(id, process, container))
		}
	}
	for id, targets := range containers {
		for _, container := range successions(targets, step) {
			if !joined[id] {
				instances = append(instances, newInstance(id, nil, container))
			}
		}
	}
	return instances
}

// generatedSuffix is what a Deployment, a DaemonSet or a Job adds to a pod's name.
var generatedSuffix = regexp.MustCompile(`(-[a-z0-9]{6,10})?-[a-z0-9]{5}$`)

func newInstance(id identity, process, container succession) *fleet.Instance {
	in := &fleet.Instance{Labels: map[string]string{}}
	labels := slices.Concat(container, process).latest().labels
	for name, value := range labels {
		in.Labels[string(name)] = string(value)
	}
	in.Namespace, in.Pod, in.Container = id.namespace, id.pod, id.container
	in.Workload = cmp.Or(id.name, string(labels["job"]))
	if id.pod != "" {
		in.Workload = strings.Join([]string{id.cluster, id.namespace, generatedSuffix.ReplaceAllString(id.pod, ""), id.container}, "/")
	}
	if len(process) > 0 {
		in.Address = string(labels["instance"])
	}
	in.Curves = [fleet.Quantities]fleet.Curve{
		fleet.Heap:       process.curve(heap),
		fleet.Goroutines: process.curve(goroutines),
		fleet.Resident:   process.curve(processRSS),
		fleet.WorkingSet: container.curve(workingSet),
		fleet.UsedHeap:   process.curve(javaUsedHeap),
	}
	if in.Java = process.peak(javaHeap, javaUsedHeap) > 0; in.Java {
		in.Curves[fleet.Heap] = process.curve(javaHeap)
	}
	in.Curves[fleet.Native] = difference(in.Curves[fleet.Resident], process.curve(runtimeTotal))
	if len(in.Curves[fleet.Resident]) == 0 {
		in.Curves[fleet.Resident] = container.curve(containerRSS)
	}
	if in.Restarts, in.RestartsKnown = process.restarts(); !in.RestartsKnown && len(container) > 0 {
		in.Restarts, in.RestartsKnown = container.restarts()
	}
	return in
}

// difference is a less b, at the times that both have.
func difference(a, b fleet.Curve) (d fleet.Curve) {
	for _, p := range a {
		for len(b) > 0 && b[0].Unix < p.Unix {
			b = b[1:]
		}
		if len(b) > 0 && b[0].Unix == p.Unix {
			d = append(d, fleet.Point{Unix: p.Unix, Value: p.Value - b[0].Value})
		}
	}
	return d
}

// giveNames gives each instance the shortest name that is its own, and sorts by it.
func giveNames(instances []*fleet.Instance) {
	choices := make([][]string, len(instances))
	uses := map[string]int{}
	for i, in := range instances {
		labels := metricOf(in.Labels)
		id := identify(labels)
		short := cmp.Or(id.pod, id.name, in.Labels["instance"], labels.String())
		choices[i] = []string{short}
		for _, more := range []string{in.Container, id.namespace, id.cluster, in.Labels["job"], in.Labels["instance"]} {
			if more != "" && more != short {
				choices[i] = append(choices[i], short+" "+more)
			}
		}
		choices[i] = slices.Compact(append(choices[i], labels.String()))
		for _, choice := range choices[i] {
			uses[choice]++
		}
	}
	for i, in := range instances {
		own := slices.IndexFunc(choices[i], func(choice string) bool { return uses[choice] == 1 })
		in.Name = choices[i][max(own, 0)]
	}
	slices.SortFunc(instances, func(a, b *fleet.Instance) int { return cmp.Compare(a.Name, b.Name) })
}
