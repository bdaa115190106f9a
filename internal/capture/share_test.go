package capture

import (
	"reflect"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestAGraphSharesWhatHasNotChangedAndStaysTheSame(t *testing.T) {
	field := func(name string, length int64, children ...*snapshot.Holder) *snapshot.Holder {
		return &snapshot.Holder{Step: snapshot.Step{Kind: snapshot.StepField, Name: name}, Shape: &snapshot.Shape{Length: length}, Children: children}
	}
	graph := func(queued int64) *snapshot.Graph {
		config, queue := field("config", 1, field("routes", 5)), field("queue", queued)
		app := field("app", 1, config, queue)
		if queued > 1 {
			app.Children = []*snapshot.Holder{queue, field("new", 1), config}
		}
		return &snapshot.Graph{
			Holders: []*snapshot.Holder{app},
			Types:   map[string]snapshot.Type{"Route": {Methods: []string{"Match"}}, "Job": {Fields: make([]snapshot.Field, queued)}},
			Histogram: []snapshot.TypeUsage{
				{Type: "Route", Paths: []snapshot.TypePath{{Objects: 5}}}, {Type: "Job", Paths: []snapshot.TypePath{{Objects: queued}}},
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
