package parallel_test

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/base/halt"
	"github.com/leakhunt/leakhunt/internal/base/parallel"
)

func TestEachIndexIsVisitedOnceAndAHaltReachesTheCaller(t *testing.T) {
	visits := make([]int, 1000)
	parallel.ForEach(len(visits), func(_, i int) { visits[i]++ })
	if slices.Min(visits) != 1 || slices.Max(visits) != 1 {
		t.Errorf("visits = %v", visits)
	}
	err := func() (err error) {
		defer halt.Catch(&err)
		parallel.Do(func() {}, func() { halt.With(io.EOF) })
		return nil
	}()
	if !errors.Is(err, io.EOF) {
		t.Errorf("error = %v", err)
	}
}
