package input

import (
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

func TestAJVMDumpOverTheSizeLimitIsRefusedUntilThatIsRaised(t *testing.T) {
	const (
		header  = "JAVA PROFILE 1.0.2\x00" + "\x00\x00\x00\x04" + "\x00\x00\x00\x00\x00\x00\x00\x00"
		array   = "\x23" + "\x00\x00\x10\x00" + "\x00\x00\x00\x00" + "\x00\x30\x00\x00" + "\x08"
		segment = "\x0c" + "\x00\x00\x00\x00" + "\x00\x30\x00\x0e" + array
	)
	dump := gzipOf(header + segment + strings.Repeat("\x00", 3<<20))
	for limit, want := range map[int64]error{1 << 10: snapfile.ErrLimit, 2 << 10: nil} {
		_, err := Load(t.Context(), []string{"-"}, Options{Stdin: strings.NewReader(dump), Limits: snapfile.Limits{Bytes: limit}})
		if !errors.Is(err, want) || err != nil && !strings.Contains(err.Error(), "2.0 MiB once decompressed") {
			t.Errorf("with %d: got %v, want %v", limit, err, want)
		}
	}
}

func TestAJVMDumpIsReadPlainOrInGzipBlocks(t *testing.T) {
	const (
		header  = "JAVA PROFILE 1.0.2\x00" + "\x00\x00\x00\x04" + "\x00\x00\x00\x00\x00\x00\x00\x00"
		array   = "\x23" + "\x00\x00\x10\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x04" + "\x08" + "data"
		root    = "\xff" + "\x00\x00\x10\x00"
		segment = "\x1c" + "\x00\x00\x00\x00" + "\x00\x00\x00\x17" + array + root
		end     = "\x2c" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	)
	var blocks bytes.Buffer // as jcmd -gz writes them
	for _, block := range []string{header, segment, end} {
		w := gzip.NewWriter(&blocks)
		if _, err := w.Write([]byte(block)); err != nil || w.Close() != nil {
			t.Fatal("cannot compress")
		}
	}
	for _, file := range [][]byte{[]byte(header + segment + end), blocks.Bytes()} {
		got, err := Load(t.Context(), []string{"-"}, Options{Stdin: bytes.NewReader(file)})
		if err != nil || got[0].Graph.ReachableBytes != 16 || len(got[0].Notes) > 0 {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
}
