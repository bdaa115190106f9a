package measure

import (
	"context"

	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/views"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A closedFlag says where objects of one type show that they are closed.
type closedFlag struct {
	kind   snapshot.StreamKind
	offset uint64
	// inChannel is set if a channel lies there, which is closed with the stream. Else it is the lowest bit.
	inChannel bool
	// wraps is set for a program's own type. That it is not marked as closed does not show that it is open.
	wraps bool
}

// standardStreams has the field that shows it, for the standard library's types.
var standardStreams = map[[2]string]struct {
	kind snapshot.StreamKind
	path []string
}{
	{"net", "net.netFD"}:    {snapshot.StreamSocket, []string{"pfd", "fdmu", "state"}},
	{"os", "os.file"}:       {snapshot.StreamFile, []string{"pfd", "fdmu", "state"}},
	{"net", "net.pipe"}:     {snapshot.StreamOther, []string{"localDone"}},
	{"io", "io.PipeReader"}: {snapshot.StreamOther, []string{"pipe", "done"}},
	{"io", "io.PipeWriter"}: {snapshot.StreamOther, []string{"r", "pipe", "done"}},
}

var streamNouns = symbol.NewVocabulary("conn connection socket stream")

// flagOf returns nil for a view of anything but a stream.
func flagOf(v *views.View) *closedFlag {
	if !v.Record || v.Type == nil || v.Repeat {
		return nil
	}
	if known, ok := standardStreams[[2]string{v.Type.Package, v.Type.Name}]; ok {
		if f, ok := v.Type.Field(known.path...); ok {
			return &closedFlag{kind: known.kind, offset: f.Offset, inChannel: f.Type.HasPointers}
		}
	}
	if f, ok := v.Type.Field("closed"); ok && isFlag(f.Type) && streamNouns.Ends(symbol.Local(v.Type.Name)) {
		return &closedFlag{kind: snapshot.StreamOther, offset: f.Offset, wraps: true}
	}
	return nil
}

func isFlag(t *gobin.Type) bool { return !t.HasPointers && t.Size > 0 && t.Size <= 4 }

// Streams lists the reachable sockets, files and streams, as they were in the pause.
func Streams(ctx context.Context, all *objects.Set) (streams []heapgraph.Stream) {
	flags, isKnown := make([]*closedFlag, len(all.Views.All)), make([]bool, len(all.Views.All))
	for i, s := range all.Heap.Order {
		if halt.Poll(ctx, i<<8); s.Noscan {
			continue
		}
		for slot, state := range all.State[s.First:][:s.Slots] {
			if state &^= views.Tentative; !isKnown[state] {
				flags[state], isKnown[state] = flagOf(all.Views.Of(state)), true
			}
			flag := flags[state]
			if flag == nil {
				continue
			}
			if closed := flag.isSet(all, s.Object(uint32(slot))); closed || !flag.wraps {
				streams = append(streams, heapgraph.Stream{Object: heapgraph.ObjectID(s.First) + heapgraph.ObjectID(slot), Kind: flag.kind, Closed: closed})
			}
		}
	}
	return streams
}

func (f *closedFlag) isSet(all *objects.Set, object uint64) bool {
	at := object + f.offset
	if f.inChannel {
		at = all.Copy.Load(at) + all.Copy.Layout.Channel.Closed.Offset
	}
	if data := all.Heap.Bytes(at, 1); data != nil {
		return data[0]&1 != 0
	}
	const wordMask = gobin.WordSize - 1
	return all.Copy.Memory.MayPeek() && all.Copy.Load(at&^wordMask)>>(8*(at&wordMask))&1 != 0
}
