package snapfile

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	pprof "github.com/google/pprof/profile"
	"github.com/klauspost/compress/zstd"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const goHeapText = `heap profile: 3: 3145728 [5: 3145792] @ heap/2
2: 2097152 [2: 2097152] @ 0x4a1 0x4b2 0x4c3
#	0x4a0	main.(*Cache).Put+0x20	/my src/cache.go:12
#	0x4b1	main.serve+0x31		C:/src/main.go:40

1: 1048576 [1: 1048576] @ 0x4d1 0x4c3
#	0x4d0	main.load+0x10	/src/main.go:7

0: 0 [2: 64] @ 0x4d1 0x4c3
#	0x4d0	main.load+0x10	/src/main.go:7


# runtime.MemStats
# Alloc = 4000000
# TotalAlloc = 9000000
# Sys = 20000000
# HeapAlloc = 4000000
# HeapSys = 12000000
# HeapReleased = 1000000
# Stack = 300000 / 400000
# OtherSys = 5
# NextGC = 8000000
# NumGC = 3
`

const goroutineCountText = `goroutine profile: total 3
2 @ 0x1 0x4a1 0x4b2
# labels: {"user":"secret"}
#	0x4a0	time.Sleep+0x20	/go/src/runtime/time.go:12
#	0x4b1	main.nap+0x31	/src/main.go:40

1 @ 0x4d1
#	0x4d0	main.main+0x10	/src/main.go:7

`

const goroutineDumpText = `goroutine 1 [running]:
main.main()
	/src/main.go:7 +0x10

goroutine 7 [chan send, 12 minutes] {user: secret}:
main.(*Queue).Push(0xc000012345, {0x5ec2e7, 0x3})
	/src/queue.go:9 +0x2c
main.produce(...)
	/src/main.go:20
created by main.main in goroutine 1
	/src/main.go:5 +0x1a

goroutine 8 gp=0xc0001 m=nil [chan send (leaked)]:
main.(*Queue).Push(0xc000012345, {0x5ec2e7, 0x4})
	/src/queue.go:9 +0x2c fp=0xc0 sp=0xc1 pc=0x4a
main.produce(...)
	/src/main.go:20
created by main.main in goroutine 1
	/src/main.go:5 +0x1a
`

const jemallocText = `heap_v2/524288
  t*: 3: 1048608 [0: 0]
  t0: 3: 1048608 [0: 0]
@ 0x401001 0x402001
  t*: 1: 1048576 [0: 0]
  t0: 1: 1048576 [0: 0]
@ 0x403001 0x402001
  t*: 2: 32 [0: 0]
  t0: 2: 32 [0: 0]

MAPPED_LIBRARIES:
00400000-00500000 r-xp 00000000 08:01 1 /usr/bin/store
`

const jemallocSymbols = `--- symbol
binary=/usr/bin/store
0x0000000000401000 Table::Insert--Arena::Grow
0x0000000000402001 main<000000000000117a>
0x0000000000400100 malloc--prof_backtrace
0x0000000000403000 Iter::operator--
---
--- heap
`

const tcmallocText = `heap profile:    3:  3072 [   3:  3072] @ heapprofile
     2:   2048 [     2:   2048] @ 0x401001 0x402001
     1:   1024 [     1:   1024] @ 0x403001 0x402001

MAPPED_LIBRARIES:
00400000-00500000 r-xp 00000000 08:01 1 /usr/bin/store
`

const javaText = `--- heapz 1 ---
format = java
resolution = bytes
     52428800     1 @ 0x00000003 0x00000004

 0x00000003 com.shop.Cart.add (Cart.java:31)
 0x00000004 com.shop.Main.run (Main.java:8)
`

var textSamples = map[string]string{
	"go heap": goHeapText, "goroutine counts": goroutineCountText, "goroutine dump": goroutineDumpText,
	"jemalloc": jemallocText, "jeprof": jemallocSymbols + jemallocText, "tcmalloc": tcmallocText, "java": javaText,
	"classes": classesText,
}

func mustRead[T string | []byte](t testing.TB, data T) *snapshot.Snapshot {
	t.Helper()
	s, err := Read(bytes.NewReader([]byte(data)), "in", Limits{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func stackText(stack snapshot.Stack) string {
	var parts []string
	for _, f := range stack {
		parts = append(parts, fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line))
	}
	return strings.Join(parts, " < ")
}

func bytesByStack(h *snapshot.Heap) map[string]int64 {
	sums := map[string]int64{}
	for _, site := range h.Sites {
		sums[stackText(site.Stack)] += site.Bytes
	}
	return sums
}

// buildProfile makes a profile with columns such as "inuse_space/bytes", and one
// function for each sample.
func buildProfile(columns string, samples ...[]int64) *pprof.Profile {
	p := &pprof.Profile{PeriodType: bytesColumn("space"), Period: 512 << 10}
	for column := range strings.FieldsSeq(columns) {
		name, unit, _ := strings.Cut(column, "/")
		p.SampleType = append(p.SampleType, &pprof.ValueType{Type: name, Unit: unit})
	}
	for i, values := range samples {
		function := &pprof.Function{ID: uint64(i + 1), Name: fmt.Sprint("app.f", i), Filename: "app.go"}
		location := &pprof.Location{ID: uint64(i + 1), Line: []pprof.Line{{Function: function, Line: 1}}}
		p.Function, p.Location = append(p.Function, function), append(p.Location, location)
		p.Sample = append(p.Sample, &pprof.Sample{Value: values, Location: []*pprof.Location{location}})
	}
	return p
}

const goColumns = "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes"

func encoded(p *pprof.Profile) []byte {
	var out bytes.Buffer
	_ = p.WriteUncompressed(&out)
	return out.Bytes()
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func zstdOf(data []byte) []byte {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return w.EncodeAll(data, nil)
}

func wide(text string, bigEndian bool) (out []byte) {
	for _, u := range utf16.Encode([]rune(text)) {
		if bigEndian {
			u = u<<8 | u>>8
		}
		out = append(out, byte(u), byte(u>>8))
	}
	return out
}
