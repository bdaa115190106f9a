package snapfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func smallProfile() []byte {
	p := buildProfile(goColumns, []int64{9, 900, 1, 100}, []int64{9, 900, 2, 200})
	p.TimeNanos = 1e18
	return encoded(p)
}

const chunkedHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

// chunkedReply is body as it crosses the wire.
func chunkedReply(body string) string {
	var wire strings.Builder
	wire.WriteString(chunkedHead)
	for chunk := range slices.Chunk([]byte(body), 43) {
		fmt.Fprintf(&wire, "%x\r\n%s\r\n", len(chunk), chunk)
	}
	return wire.String() + "0\r\n\r\n"
}

func TestProtobufGivesTheSameResultHoweverItWasPacked(t *testing.T) {
	raw := smallProfile()
	for name, data := range map[string][]byte{
		"gzip":          gzipped(raw),
		"gzip twice":    gzipped(gzipped(raw)),
		"two members":   append(gzipped(raw[:20]), gzipped(raw[20:])...),
		"newline after": append(gzipped(raw), '\n'),
		"kubectl run":   slices.Concat([]byte("Defaulted container\n"), gzipped(raw), []byte("pod \"curl\" deleted\n")),
		"nc":            []byte(chunkedReply(string(gzipped(raw)))),
		"zstd":          zstdOf(raw),
		"zstd of gzip":  zstdOf(gzipped(raw)),
		"curl -i":       append([]byte("HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\n\r\n"), gzipped(raw)...),
	} {
		t.Run(name, func(t *testing.T) { wantEqual(t, mustRead(t, data), mustRead(t, raw)) })
	}
}

func TestWrongInputGetsItsCause(t *testing.T) {
	packed := gzipped(smallProfile())
	var latin1 strings.Builder
	for _, b := range packed {
		latin1.WriteRune(rune(b))
	}
	flipped := slices.Clone(packed)
	flipped[len(flipped)-6] ^= 1
	for name, c := range map[string]struct{ data, want string }{
		"empty":            {"", "empty file"},
		"cut gzip":         {string(packed[:len(packed)/2]), "cut short"},
		"cut protobuf":     {string(smallProfile()[:60]), "cut short"},
		"cut chunk":        {chunkedReply(goHeapText)[:150], "cut short"},
		"no last chunk":    {strings.TrimSuffix(chunkedReply(goHeapText), "0\r\n\r\n"), "cut short"},
		"cut text":         {goHeapText[:150], "cut short"},
		"cut goroutines":   {goroutineCountText[:100], "2 of the 3 goroutines"},
		"cut jemalloc":     {jemallocText[:70], "cut short"},
		"bad checksum":     {string(flipped), "damaged"},
		"HTML":             {"\n<!DOCTYPE html><title>Sign in</title>", "HTML page"},
		"404":              {"404 page not found\n", "net/http/pprof"},
		"saved 401":        {"HTTP/1.1 401 Unauthorized\r\n\r\nno", "status 401"},
		"CPU":              {string(encoded(buildProfile("samples/count cpu/nanoseconds", []int64{1, 1}))), "CPU profile"},
		"mutex":            {string(encoded(buildProfile("contentions/count delay/nanoseconds"))), "mutex"},
		"mutex text":       {"--- mutex:\ncycles/second=1\n", "mutex"},
		"threadcreate":     {"threadcreate profile: total 0\n", "threadcreate"},
		"allocations only": {string(encoded(buildProfile("alloc_space/bytes"))), "allocation profile"},
		"unknown unit":     {string(encoded(buildProfile("inuse_space/pages"))), "pages"},
		"overflow":         {string(encoded(buildProfile("inuse_space/bytes", []int64{1 << 62}, []int64{1 << 62}))), "impossible"},
		"PowerShell 5":     {string(wide("\ufeff"+latin1.String(), false)), "PowerShell"},
		"PowerShell 7":     {strings.ToValidUTF8(string(packed), "\ufffd"), "PowerShell"},
		"joined gzip":      {string(packed) + string(packed), "joined"},
		"joined text":      {goHeapText + goHeapText, "joined"},
		"joined dumps":     {goroutineDumpText + goroutineDumpText, "joined"},
		"endless layers":   {string(gzipped(gzipped(gzipped(gzipped(packed))))), "compressed more than"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Read(strings.NewReader(c.data), "my.file", Limits{})
			wantError(t, err, "my.file: ", c.want)
		})
	}
}

func TestEveryCutOfAGzippedProfileIsRefused(t *testing.T) {
	packed := gzipped(smallProfile())
	for n := range len(packed) {
		if _, err := Read(bytes.NewReader(packed[:n]), "in", Limits{}); err == nil {
			t.Fatalf("%d of %d bytes were accepted", n, len(packed))
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAnEndlessInputIsRefused(t *testing.T) {
	_, err := Read(endless{}, "in", Limits{Bytes: 1 << 20})
	wantError(t, err, "over the limit of 1.0 MiB")
}

func TestEachLimitRefusesAndCanBeRaised(t *testing.T) {
	many := encoded(randomProfile(1, 500, 10))
	for name, c := range map[string]struct {
		data   []byte
		limits Limits
	}{
		"size":            {many, Limits{Bytes: 1000}},
		"gzip bomb":       {gzipped([]byte(strings.Repeat("\n", 1<<20) + goHeapText)), Limits{Bytes: 100 << 10}},
		"zstd bomb":       {zstdOf([]byte(strings.Repeat("\n", 1<<20) + goHeapText)), Limits{Bytes: 100 << 10}},
		"depth":           {many, Limits{StackDepth: 2}},
		"depth of text":   {[]byte(goHeapText), Limits{StackDepth: 1}},
		"depth of a dump": {[]byte(goroutineDumpText), Limits{StackDepth: 1}},
		"objects":         {many, Limits{Objects: 400}},
		"objects of text": {[]byte(goHeapText), Limits{Objects: 2}},
		"legacy objects":  {[]byte(tcmallocText), Limits{Objects: 4}},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Read(bytes.NewReader(c.data), "in", c.limits); !errors.Is(err, ErrLimit) {
				t.Errorf("got %v, want ErrLimit", err)
			}
			mustRead(t, c.data)
		})
	}
}
