package capture

import (
	"reflect"
	"testing"

	"github.com/leakhunt/leakhunt/profile"
)

func TestAGraphSharesWhatHasNotChangedAndStaysTheSame(t *testing.T) {
	field := func(name string, length int64, children ...*profile.Holder) *profile.Holder {
		return &profile.Holder{Step: profile.Step{Kind: profile.StepField, Name: name}, Shape: &profile.Shape{Length: length}, Children: children}
	}
	graph := func(queued int64) *profile.Graph {
		config, queue := field("config", 1, field("routes", 5)), field("queue", queued)
		app := field("app", 1, config, queue)
		if queued > 1 {
			app.Children = []*profile.Holder{queue, field("new", 1), config}
		}
		return &profile.Graph{
			Holders: []*profile.Holder{app},
			Types:   map[string]profile.Type{"Route": {Methods: []string{"Match"}}, "Job": {Fields: make([]profile.Field, queued)}},
			Histogram: []profile.TypeUsage{
				{Type: "Route", Paths: []profile.TypePath{{Objects: 5}}}, {Type: "Job", Paths: []profile.TypePath{{Objects: queued}}},
			},
		}
	}
	old, fresh := graph(1), graph(2)
	shareUnchanged(old, fresh)
	if !reflect.DeepEqual(old, graph(1)) || !reflect.DeepEqual(fresh, graph(2)) {
		t.Error("sharing changed a graph")
	}
	if fresh.Holders[0].Children[2] != old.Holders[0].Children[0] {
		t.Error("the unchanged holder is not shared")
	}
	if &fresh.Types["Route"].Methods[0] != &old.Types["Route"].Methods[0] || &fresh.Histogram[0].Paths[0] != &old.Histogram[0].Paths[0] {
		t.Error("the unchanged type or its paths are not shared")
	}
}
