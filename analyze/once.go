package analyze

import (
	"slices"

	"github.com/leakhunt/leakhunt/analyze/internal/past"
)

// This file orders the suspects of a heap that is seen only once, which are otherwise only large.

// doubtCache puts a holder that is built like a cache after the others.
func (s *ranked) doubtCache(found past.Finding) {
	if found.LikeCache != "" && !s.accused() {
		s.of = s.of.Clone()
		s.of.Doubted = true
		s.Evidence = append(s.Evidence, found.LikeCache)
	}
}

// isLargeFor reports whether a suspect is large only for a pile within its members.
func (s ranked) isLargeFor(pile past.Pile) bool {
	return s.of.Holder != pile.Holder && slices.Contains(pile.Path, s.of.Holder) && pile.Bytes.Last() <= s.Bytes && 2*pile.Bytes.Last() >= s.Bytes
}
