package gobin

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// changes say how a writable segment in the process differs from the file. They stand in for a copy,
// which must outlast a process that ends while it is read: a position-independent program keeps all
// its types in such a segment, and they can take 60 MiB.
type changes struct {
	// moved has a bit for each word that is the file's plus the bias, as a relocated pointer is.
	moved []uint64
	bias  uint64
	// written are the other words that differ, in order.
	written []writtenWord
}

type writtenWord struct{ index, value uint64 }

func findChanges(s *segment, memory Memory, bias uint64) *changes {
	c := &changes{moved: make([]uint64, s.Size()/WordSize/64+1), bias: bias}
	inFile, loaded := make([]byte, chunkBytes), make([]byte, chunkBytes)
	for offset := uint64(0); offset < s.Size(); offset += chunkBytes {
		size := min(chunkBytes, s.Size()-offset)
		s.readFile(s.Start+offset, inFile[:size]) // if this fails, so will a later read
		memory(s.Start+offset, loaded[:size])
		if bytes.Equal(inFile[:size], loaded[:size]) {
			continue
		}
		for at := uint64(0); at < size; at += WordSize {
			index, was, is := (offset+at)/WordSize, Word(inFile, at), Word(loaded, at)
			if is == was+bias && is != was {
				c.moved[index/64] |= 1 << (index % 64)
			} else if is != was {
				c.written = append(c.written, writtenWord{index, is})
			}
		}
	}
	return c
}

// apply turns the file's bytes, from the word at first on, into the process's.
func (c *changes) apply(first uint64, data []byte) {
	written := c.written[sort.Search(len(c.written), func(i int) bool { return c.written[i].index >= first }):]
	var last [WordSize]byte // data may end within a word, and no byte of a sum depends on a higher one
	for index := first; len(data) > 0; index++ {
		word := data
		if len(data) < WordSize {
			copy(last[:], data)
			word = last[:]
		}
		if c.moved[index/64]>>(index%64)&1 != 0 {
			binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)+c.bias)
		} else if len(written) > 0 && written[0].index == index {
			binary.LittleEndian.PutUint64(word, written[0].value)
			written = written[1:]
		}
		if len(data) < WordSize {
			copy(data, word)
			return
		}
		data = data[WordSize:]
	}
}
