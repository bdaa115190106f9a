package gobin

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

func TestWritableSegmentReadsAsLoadedWithoutACopy(t *testing.T) {
	const start, bias, size = 0x5000_1000, 0x7f12_ffff_f000, chunkBytes + 5003
	random := rand.NewChaCha8([32]byte{})
	inFile := make([]byte, size)
	_, _ = random.Read(inFile)
	loaded := bytes.Clone(inFile)
	for at := uint64(0); at+WordSize <= size; at += 3 * WordSize {
		binary.LittleEndian.PutUint64(loaded[at:], Word(inFile, at)+bias)
	}
	written := []int{9, chunkBytes - 1, size - 1}
	for _, at := range written {
		loaded[at]++
	}
	s := &segment{Range: addrspace.Range{Start: start, End: start + size}, prog: &elf.Prog{ReaderAt: bytes.NewReader(inFile)}}
	s.changes = findChanges(s, func(addr uint64, data []byte) { copy(data, loaded[addr-start:]) }, bias)
	if len(s.changes.written) != len(written) {
		t.Errorf("%d words are kept, want %d", len(s.changes.written), len(written))
	}
	for _, base := range []uint64{0, chunkBytes - 20, size - 40} {
		for from := base; from < base+40; from++ {
			for to := from + 1; to <= base+40; to++ {
				if got := make([]byte, to-from); !s.read(start+from, got) || !bytes.Equal(got, loaded[from:to]) {
					t.Fatalf("bytes %d to %d are %x, want %x", from, to, got, loaded[from:to])
				}
			}
		}
	}
}
