package query

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/leakhunt/leakhunt/internal/history/fleet"
)

// readLimits gives the instances that still run their present limits.
func (p *prometheus) readLimits(ctx context.Context, s Selector) error {
	matched := window{s, 2 * p.fleet.Step}
	hardLimit := matched.latest("container_spec_memory_limit_bytes")
	var used sizes
	var usedErr error
	// A selector for the program's own job matches neither cAdvisor nor kube-state-metrics.
	if namespaces := p.namespaces(); namespaces != "" {
		near := window{Selector{{"namespace", "=~", namespaces}}, matched.length}
		hardLimit = firstOf(hardLimit, near.latest("container_spec_memory_limit_bytes"),
			near.latest("kube_pod_container_resource_limits", matcher{"resource", "=", "memory"}))
		used, usedErr = p.sizesOf(ctx, "max by (cluster,namespace,pod,container) ("+near.over("max_over_time", "container_memory_working_set_bytes")+")")
	}
	hard, hardErr := p.sizesOf(ctx, hardLimit)
	soft, softErr := p.sizesOf(ctx, runtimeLimit(matched))
	for _, in := range p.fleet.Instances {
		id := identify(metricOf(in.Labels))
		room := used[id.owner]
		if len(room) == 0 {
			room = hard[id.owner]
		}
		need := leastMemory(lastOf(in.Curves[fleet.Heap]), lastOf(in.Curves[fleet.Resident]))
		in.Container = room.holderOf(need, in.Container)
		// A limit that it is over already is some other container's.
		if limit := hard[id.owner][in.Container]; limit >= need {
			in.LimitBytes = limit
		}
		in.RuntimeLimitBytes = soft[id.owner][id.container]
	}
	return cmp.Or(hardErr, softErr, usedErr)
}

// namespaces returns a pattern for those of the instances.
func (p *prometheus) namespaces() string {
	var all []string
	for _, in := range p.fleet.Instances {
		if in.Namespace != "" {
			all = append(all, regexp.QuoteMeta(in.Namespace))
		}
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), "|")
}

func lastOf(c fleet.Curve) int64 {
	if len(c) == 0 {
		return 0
	}
	return c.Last().Value
}

type sizes map[owner]containerSizes

func (p *prometheus) sizesOf(ctx context.Context, expression string) (sizes, error) {
	value, _, _, err := p.api.Query(ctx, expression, p.fleet.End)
	if err != nil {
		return nil, p.explain(err)
	}
	vector, _ := value.(model.Vector)
	found := sizes{}
	for _, sample := range vector {
		if sample == nil || !(sample.Value > 0 && sample.Value < mostBytes) {
			continue
		}
		delete(sample.Metric, model.MetricNameLabel)
		id, bytes := identify(sample.Metric), int64(sample.Value)
		if found[id.owner] == nil {
			found[id.owner] = containerSizes{}
		}
		found[id.owner][id.container] = min(bytes, cmp.Or(found[id.owner][id.container], bytes))
	}
	return found, nil
}

func metricOf(labels map[string]string) model.Metric {
	m := model.Metric{}
	for name, value := range labels {
		m[model.LabelName(name)] = model.LabelValue(value)
	}
	return m
}

// containerSizes are the bytes that each container of a pod has, or may have.
type containerSizes map[string]int64

// leastMemory returns what a process's container must have at least. Zero is unknown.
func leastMemory(heapBytes, residentBytes int64) int64 {
	// RSS counts the pages of the program's files, which another cgroup may pay for. Few servers have more.
	const fileBytes = 64 << 20
	if residentBytes == 0 {
		return heapBytes
	}
	return max(min(heapBytes, residentBytes), residentBytes-fileBytes)
}

// holderOf returns the container of a process that needs so many bytes. Its label names the
// container whose port was scraped, which may be a proxy beside it. So the label gives way, if that
// container is too small, to the smallest that is not. Without a label, only one may be possible.
func (c containerSizes) holderOf(needBytes int64, labelled string) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(c)), func(name string) bool { return name == "" || name == "POD" })
	if labelled == "" && len(names) == 1 {
		return names[0]
	}
	possible := slices.DeleteFunc(names, func(name string) bool { return c[name] < needBytes })
	bytes, known := c[labelled]
	tooSmall := labelled != "" && known && bytes < needBytes
	if tooSmall && len(possible) > 0 || labelled == "" && len(possible) == 1 {
		return slices.MinFunc(possible, func(a, b string) int { return cmp.Compare(c[a], c[b]) })
	}
	return labelled
}
