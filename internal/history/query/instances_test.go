package query

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/leakhunt/leakhunt/internal/history/fleet"
)

func TestSeriesAreJoinedIntoInstances(t *testing.T) {
	type series struct {
		metric   metric
		labels   model.Metric
		from, to int64 // in steps
	}
	for name, c := range map[string]struct {
		series []series
		want   []string
	}{
		"a pod that comes back at a new address": {[]series{
			{heap, model.Metric{"pod": "db-0", "instance": "a:1"}, 1, 5}, {heap, model.Metric{"pod": "db-0", "instance": "b:1"}, 5, 9},
		}, []string{"db-0: 9 points, 1 restarts"}},
		"two processes of one pod": {[]series{
			{heap, model.Metric{"pod": "p", "instance": "a:1"}, 1, 9}, {heap, model.Metric{"pod": "p", "instance": "a:2"}, 1, 9},
		}, []string{"p a:1: 9 points, 0 restarts", "p a:2: 9 points, 0 restarts"}},
		"a sidecar": {[]series{
			{heap, model.Metric{"pod": "p", "container": "app"}, 1, 9},
			{containerRSS, model.Metric{"pod": "p", "container": "app", "id": "1"}, 1, 9},
			{containerRSS, model.Metric{"pod": "p", "container": "proxy", "id": "2"}, 1, 9},
		}, []string{"p app: 18 points, 0 restarts", "p proxy: 9 points, 0 restarts"}},
		"one name in two namespaces": {[]series{
			{heap, model.Metric{"pod": "p", "namespace": "a"}, 1, 4}, {heap, model.Metric{"pod": "p", "namespace": "b"}, 6, 9},
		}, []string{"p a: 4 points, 0 restarts", "p b: 4 points, 0 restarts"}},
		"a Docker container that is made anew": {[]series{
			{containerRSS, model.Metric{"name": "web", "id": "1"}, 1, 4}, {containerRSS, model.Metric{"name": "web", "id": "2"}, 4, 9},
		}, []string{"web: 9 points, 1 restarts"}},
	} {
		targets := map[model.Fingerprint]*target{}
		for _, s := range c.series {
			var curve fleet.Curve
			for step := s.from; step <= s.to; step++ {
				curve = append(curve, fleet.Point{Unix: 60 * step, Value: 1})
			}
			targets[s.labels.Fingerprint()] = &target{labels: s.labels}
			targets[s.labels.Fingerprint()].add(s.metric, curve)
		}
		var got []string
		instances := instancesOf(targets, time.Minute)
		giveNames(instances)
		for _, in := range instances {
			got = append(got, fmt.Sprintf("%s: %d points, %d restarts", in.Name, len(slices.Concat(in.Curves[:]...)), len(in.Restarts)))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
