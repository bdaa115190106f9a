package input

import (
	"bytes"
	"compress/gzip"
	"testing"
)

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
