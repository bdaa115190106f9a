package members

import (
	"hash/maphash"
	"slices"

	"github.com/leakhunt/leakhunt/internal/graph/contents"
)

// A textKey stands for a string, which is not kept.
type textKey struct {
	hash  uint64
	bytes int64
}

var textSeed = maphash.MakeSeed()

// addText leaves out a constant, which takes no heap.
func (s *sample) addText(v contents.Value) {
	if v.Object == contents.NoObject || v.Text == "" || v.Cut {
		return
	}
	key := textKey{maphash.String(textSeed, v.Text), int64(len(v.Text))}
	if !slices.Contains(s.texts[key], v.Object) {
		s.texts[key] = append(s.texts[key], v.Object)
	}
}

// duplicateBytes is what the sample would save with one copy of each string. It misses strings that
// are too rare to come up twice.
func (s *sample) duplicateBytes() (bytes int64) {
	for key, copies := range s.texts {
		bytes += key.bytes * int64(len(copies)-1)
	}
	return bytes
}
