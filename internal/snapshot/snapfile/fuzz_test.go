package snapfile

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"
	"testing/fstest"
)

var fuzzLimits = Limits{Bytes: 1 << 20, StackDepth: 256, Objects: 10_000}

// fuzzRead checks that whatever is accepted can be saved, and reads back the same.
func fuzzRead(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Read(bytes.NewReader(data), "in", fuzzLimits)
		if err != nil {
			return
		}
		var saved bytes.Buffer
		switch {
		case s.Heap != nil:
			must(t, writeHeap(&saved, s))
			wantEqual(t, mustRead(t, saved.Bytes()).Heap.InUseBytes(), s.Heap.InUseBytes())
		case s.Goroutines == nil && s.LeakedGoroutines == nil:
			t.Fatal("an empty snapshot was accepted")
		}
	})
}

func FuzzProtobuf(f *testing.F) {
	fuzzRead(f, string(smallProfile()), string(encoded(randomProfile(1, 5, 4))), string(encoded(buildProfile("goroutine/count", []int64{2}))))
}

func FuzzWrappers(f *testing.F) {
	fuzzRead(f, string(gzipped(smallProfile())), string(zstdOf(smallProfile())), string(wide(goHeapText, true)), "HTTP/2 200\n\n\x1b[0m> "+goHeapText,
		chunkedReply(goHeapText))
}

func FuzzGoHeapText(f *testing.F)    { fuzzRead(f, goHeapText) }
func FuzzGoroutineText(f *testing.F) { fuzzRead(f, goroutineCountText, goroutineDumpText) }
func FuzzLegacyText(f *testing.F) {
	fuzzRead(f, jemallocText, jemallocSymbols+jemallocText, tcmallocText, javaText)
}

func FuzzCapture(f *testing.F) {
	graph, err := json.Marshal(fullSnapshot(1).Graph)
	must(f, err)
	f.Add([]byte(`{"format":1,"snapshots":["0001"]}`), []byte(`{"format":1,"files":["graph.json.gz"],"gauges":{"a":"NaN"}}`), graph)
	f.Fuzz(func(t *testing.T, manifest, figures, graph []byte) {
		snapshots, err := NewDecoder(fuzzLimits).Open(fstest.MapFS{
			manifestFile: {Data: manifest}, "0001/" + figuresFile: {Data: figures}, "0001/" + graphFile: {Data: graph},
		}, "in")
		if err == nil && snapshots[0].Graph != nil {
			must(t, writeHolders(io.Discard, snapshots[0]))
		}
	})
}
