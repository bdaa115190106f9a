package hprof

import (
	"slices"
	"sort"

	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// streamClasses have a field that shows whether they are closed, and the value that it then has. The
// field differs from one JDK to the next.
var streamClasses = []struct {
	name, field string
	closed      byte
	kind        snapshot.StreamKind
}{
	{"java.net.Socket", "closed", 1, snapshot.StreamSocket},
	{"sun.nio.ch.NioSocketImpl", "state", 5, snapshot.StreamSocket},
	{"java.nio.channels.SocketChannel", "closed", 1, snapshot.StreamSocket},
	{"java.nio.channels.SocketChannel", "open", 0, snapshot.StreamSocket},
	{"java.nio.channels.AsynchronousSocketChannel", "closed", 1, snapshot.StreamSocket},
	{"java.nio.channels.FileChannel", "closed", 1, snapshot.StreamFile},
	{"java.nio.channels.FileChannel", "open", 0, snapshot.StreamFile},
	{"java.io.FileInputStream", "closed", 1, snapshot.StreamFile},
	{"java.io.FileOutputStream", "closed", 1, snapshot.StreamFile},
	{"java.io.RandomAccessFile", "closed", 1, snapshot.StreamFile},
}

// addStreams lists the sockets and files.
func (b *builder) addStreams() {
	type flag struct {
		offset int
		closed byte
		kind   snapshot.StreamKind
	}
	flags := make([]*flag, len(b.classes))
	for _, c := range b.classes {
		for _, known := range streamClasses {
			i := slices.IndexFunc(c.fields, func(f field) bool { return f.name == known.field && f.owner.library && f.typ != typeObject })
			if i >= 0 && c.extends(known.name) {
				f := c.fields[i]
				flags[c.id] = &flag{f.offset + primitives[f.typ].bytes - 1, known.closed, known.kind} // its lowest byte
			}
		}
	}
	for o := range b.instances(func(c *class) bool { return flags[c.id] != nil }) {
		f := flags[b.class(o).id]
		b.g.Streams = append(b.g.Streams, heapgraph.Stream{Object: o, Kind: f.kind, Closed: b.body(o)[f.offset] == f.closed})
	}
}

// A dating is a long field that may be a time.
type dating struct {
	object objectID
	// name indexes datedSource.names.
	name   uint32
	number int64
}

// A datedSource has a dump's times and no other value, so that the dump can be freed before the summary.
type datedSource struct {
	noInlineMembers
	heap  *contents.Heap
	names []string
	// datings are in the order of their objects.
	datings paged[dating]
}

func (b *builder) datedHeap() *contents.Heap {
	s := &datedSource{heap: &contents.Heap{Graph: b.g, Moving: true}}
	longs, firstName := make([][]field, len(b.classes)), make([]int, len(b.classes))
	for _, c := range b.classes {
		firstName[c.id] = len(s.names)
		for _, f := range c.fields {
			if f.typ == typeLong {
				longs[c.id], s.names = append(longs[c.id], f), append(s.names, f.name)
			}
		}
	}
	for o := range b.instances(func(c *class) bool { return longs[c.id] != nil }) {
		class := b.class(o).id
		for i, f := range longs[class] {
			value := number(b.body(o), f)
			if _, isTime := contents.UnixSeconds(value, b.time); isTime {
				s.datings.add(dating{o, uint32(firstName[class] + i), value})
			}
		}
	}
	s.heap.Source = s
	return s.heap
}

func (s *datedSource) Object(o objectID) (contents.Value, bool) {
	first := sort.Search(s.datings.n, func(i int) bool { return s.datings.at(i).object >= o })
	if first == s.datings.n || s.datings.at(first).object != o {
		return contents.Value{}, false
	}
	return contents.Value{Kind: contents.Record, Parts: func(yield func(contents.Value) bool) {
		for i := first; i < s.datings.n && s.datings.at(i).object == o; i++ {
			if d := s.datings.at(i); !yield(contents.Value{Name: s.names[d.name], Number: d.number, Object: contents.NoObject}) {
				return
			}
		}
		if edges := s.heap.ByEdges(o); edges.Kind == contents.Record && edges.Parts != nil {
			edges.Parts(yield)
		}
	}}, true
}
