//go:build linux && (amd64 || arm64)

package layout_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap/layout"
	"github.com/leakhunt/leakhunt/internal/read/goheap/steptest"
)

var queue chan int32

func TestTheMembersOfARealChannelAreFound(t *testing.T) {
	queue = make(chan int32, 7)
	queue <- 1
	queue <- 2
	process := steptest.Find(t, steptest.Image(t))
	l, err := layout.Read(process.Binary)
	steptest.Must(t, err)
	c := &l.Channel
	data := process.Memory.Bytes(uint64(reflect.ValueOf(queue).Pointer()), c.Size)
	if got := []uint64{c.Length.In(data), c.Capacity.In(data), c.ElemBytes.In(data)}; !slices.Equal(got, []uint64{2, 7, 4}) {
		t.Errorf("length, capacity and element size = %v", got)
	}
}
