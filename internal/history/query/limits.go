package query

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
)

// readLimits gives the instances that still run their present limits.
func (p *prometheus) readLimits(ctx context.Context, s Selector) error {
	var namespaces []string
	for _, in := range p.fleet.Instances {
		if in.Namespace != "" {
			namespaces = append(namespaces, regexp.QuoteMeta(in.Namespace))
		}
	}
	slices.Sort(namespaces)
	latest := func(name string, s Selector) string {
		return fmt.Sprintf("last_over_time(%s%s[%s])", name, s, model.Duration(2*p.fleet.Step))
	}
	expression := latest("container_spec_memory_limit_bytes", s)
	if len(namespaces) > 0 {
		// A selector for the program's own job matches neither cAdvisor nor kube-state-metrics.
		near := Selector{{"namespace", "=~", strings.Join(slices.Compact(namespaces), "|")}}
		expression += " or " + latest("container_spec_memory_limit_bytes", near) +
			" or " + latest("kube_pod_container_resource_limits", near.and(matcher{"resource", "=", "memory"}))
	}
	hard, err := p.limitsOf(ctx, expression)
	if err != nil {
		return err
	}
	soft, err := p.limitsOf(ctx, latest("go_gc_gomemlimit_bytes", s))
	for _, in := range p.fleet.Instances {
		id := identify(metricOf(in.Labels))
		in.LimitBytes, in.RuntimeLimitBytes = hard.of(id), soft.of(id)
	}
	return err
}

// limits are in bytes, by owner and then by container.
type limits map[owner]map[string]int64

func (p *prometheus) limitsOf(ctx context.Context, expression string) (limits, error) {
	value, _, _, err := p.api.Query(ctx, expression, p.fleet.End)
	if err != nil {
		return nil, p.explain(err)
	}
	vector, _ := value.(model.Vector)
	found := limits{}
	for _, sample := range vector {
		if sample == nil || !(sample.Value > 0 && sample.Value < mostBytes) {
			continue
		}
		delete(sample.Metric, model.MetricNameLabel)
		id, bytes := identify(sample.Metric), int64(sample.Value)
		if found[id.owner] == nil {
			found[id.owner] = map[string]int64{}
		}
		found[id.owner][id.container] = min(bytes, cmp.Or(found[id.owner][id.container], bytes))
	}
	return found, nil
}

// of returns the container's limit. Where a process's labels name no container, a
// pod's only one must be it.
func (l limits) of(id identity) int64 {
	var named []int64
	for container, bytes := range l[id.owner] {
		if container != "" && container != "POD" {
			named = append(named, bytes)
		}
	}
	if id.container == "" && len(named) == 1 {
		return named[0]
	}
	return l[id.owner][id.container]
}

func metricOf(labels map[string]string) model.Metric {
	m := model.Metric{}
	for name, value := range labels {
		m[model.LabelName(name)] = model.LabelValue(value)
	}
	return m
}
