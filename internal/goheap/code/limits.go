package code

import (
	"github.com/leakhunt/leakhunt/internal/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/goheap/objects"
	"github.com/leakhunt/leakhunt/profile"
)

func (s *study) limits(*objects.Set, locate.Found) []profile.Limit { return nil }
