package image_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap/image"
)

func TestReadsAreJoinedOnlyIfTheyAdjoinOnBothSides(t *testing.T) {
	data := make([]byte, 40)
	chunks := image.AppendChunk(nil, 100, data[:10])
	chunks = image.AppendChunk(chunks, 110, data[10:20])
	chunks = image.AppendChunk(chunks, 120, data[25:30])
	chunks = image.AppendChunk(chunks, 200, data[30:])
	if len(chunks) != 3 || len(chunks[0].Data) != 20 {
		t.Errorf("chunks = %v", chunks)
	}
}

// A counter fills every byte with the number of reads so far.
type counter struct {
	image.Image
	reads byte
	err   error
}

func (c *counter) Read(chunks []addrspace.Chunk) (int64, error) {
	c.reads++
	copy(chunks[0].Data, bytes.Repeat([]byte{c.reads}, len(chunks[0].Data)))
	return 0, c.err
}

func TestPeeksAreCachedForOneSnapshotAndAFailureReadsAsZero(t *testing.T) {
	source := &counter{}
	m := image.NewMemory(source)
	first, again := byte(m.Peek(4096)), byte(m.Peek(4104))
	m.Forget()
	if later := byte(m.Peek(4096)); first != 1 || again != 1 || later != 2 {
		t.Errorf("peeks came from reads %d, %d and %d, want 1, 1 and 2", first, again, later)
	}
	source.err = errors.New("gone")
	if word := m.Peek(8192); word != 0 || !errors.Is(m.Explain(io.EOF), source.err) {
		t.Errorf("after a failure: word %d, error %v", word, m.Explain(io.EOF))
	}
}
