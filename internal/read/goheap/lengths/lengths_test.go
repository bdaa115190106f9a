package lengths

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A graphed is a field with one polled collection, and more members in others.
type graphed struct {
	name           string
	address        uint64
	length, others int64
}

func TestAReadingCountsOnlyIfTheNextGraphAgrees(t *testing.T) {
	for name, test := range map[string]struct {
		readings, want []int64
		next           graphed
	}{
		"the same collection":          {[]int64{130, 110, 170}, []int64{135, 115, 175}, graphed{"x", 8, 200, 5}},
		"others change a little":       {[]int64{125, 150, 175}, []int64{131, 157, 183}, graphed{"x", 8, 200, 9}},
		"others change as much":        {[]int64{125, 150, 175}, nil, graphed{"x", 8, 200, 105}},
		"it stands still":              {[]int64{100, 100, 100}, nil, graphed{"x", 8, 100, 5}},
		"it was replaced":              {[]int64{130, 150, 170}, nil, graphed{"x", 16, 200, 5}},
		"another field has its memory": {[]int64{130, 150, 170}, nil, graphed{"y", 8, 200, 5}},
		"a pointer lay there":          {[]int64{130, 0xc000012340, 170}, nil, graphed{"x", 8, 200, 5}},
	} {
		var p Poller
		settle := func(second int64, as graphed) *snapshot.FieldUsage {
			field := &snapshot.FieldUsage{Shape: &snapshot.Shape{Length: as.length + as.others}}
			field.Name = as.name
			p.Settle(&snapshot.Graph{}, time.Unix(second, 0), []heapgraph.Counter{{Address: as.address, Length: as.length, Field: field}})
			return field
		}
		settle(0, graphed{"x", 8, 100, 5})
		for i, length := range test.readings {
			p.Poll(time.Unix(int64(i+1), 0), func(chunks []addrspace.Chunk) (int64, error) {
				binary.LittleEndian.PutUint64(chunks[0].Data, uint64(length))
				return 0, nil
			})
		}
		if got := settle(4, test.next).Polled; !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
