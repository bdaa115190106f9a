package input

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// instant is how far apart a bundle's heap and allocs profiles can be: they are
// asked for together, but a busy server answers one after the other.
const instant = 3 * time.Second

// withoutRepeats drops the files that show again what another file of the same
// instant shows. Debug bundles save the heap twice, and goroutines up to three times.
func withoutRepeats(snapshots []*snapshot.Snapshot) []*snapshot.Snapshot {
	var heaps, allocs []*snapshot.Snapshot
	type timed struct{ heap, goroutines bool }
	inFolder := map[string]timed{}
	for _, s := range snapshots {
		if s.Time.IsZero() {
			continue
		}
		has := inFolder[folderOf(s)]
		inFolder[folderOf(s)] = timed{has.heap || s.Heap != nil, has.goroutines || s.Goroutines != nil}
		switch {
		case s.Heap == nil || s.Heap.Delta:
		case s.Heap.Allocs:
			allocs = append(allocs, s)
		default:
			heaps = append(heaps, s)
		}
	}
	return slices.DeleteFunc(snapshots, func(s *snapshot.Snapshot) bool {
		if s.Time.IsZero() {
			// A text dump has no time, so beside a timed series it cannot be a point of its own.
			return s.Heap == nil && s.Goroutines != nil && s.LeakedGoroutines == nil && inFolder[folderOf(s)] == timed{true, true}
		}
		if s.Heap == nil || !s.Heap.Allocs || s.Goroutines != nil {
			return false
		}
		heap := nearest(heaps, s)
		return heap != nil && heap.Time.Sub(s.Time).Abs() < instant && nearest(allocs, heap) == s
	})
}

func folderOf(s *snapshot.Snapshot) string { return filepath.Dir(s.Source) }

// A series is the snapshots that one folder's own files make, oldest first if they have times.
type series []*snapshot.Snapshot

func (s series) start() time.Time { return s[0].Time }
func (s series) end() time.Time   { return s[len(s)-1].Time }

func (s series) growthBytes() int64 {
	return s[len(s)-1].Heap.InUseBytes() - s[0].Heap.InUseBytes()
}

// ofOneProcess chooses among folders that cover the same time, as a cluster's
// bundle has one for each node. It keeps the one whose heap grew most.
func ofOneProcess(snapshots []*snapshot.Snapshot, folders []series) []*snapshot.Snapshot {
	folders = slices.DeleteFunc(folders, func(s series) bool {
		return len(s) < 2 || slices.ContainsFunc(s, func(s *snapshot.Snapshot) bool { return s.Time.IsZero() || s.Heap == nil })
	})
	slices.SortFunc(folders, func(a, b series) int { return a.start().Compare(b.start()) })
	overlap := false
	for i := 1; i < len(folders); i++ {
		overlap = overlap || folders[i].start().Before(folders[i-1].end())
	}
	if !overlap {
		return snapshots
	}
	slices.SortStableFunc(folders, func(a, b series) int { return cmp.Compare(b.growthBytes(), a.growthBytes()) })
	const mostNamed = 5
	var others []string
	for _, s := range folders[1:min(len(folders), 1+mostNamed)] {
		others = append(others, filepath.Base(folderOf(s[0])))
	}
	last := folders[0][len(folders[0])-1]
	last.Notes = append(last.Notes, snapshot.Note{Code: "several-processes", Message: fmt.Sprintf(
		"%d processes were profiled at once. Only %s was judged, whose heap grew most. To judge another (%s), unpack the bundle and name its folder.",
		len(folders), filepath.Base(folderOf(last)), strings.Join(others, ", "))})
	return folders[0]
}

// inOrder sorts snapshots by time, if all have one.
func inOrder(snapshots []*snapshot.Snapshot) []*snapshot.Snapshot {
	if !slices.ContainsFunc(snapshots, func(s *snapshot.Snapshot) bool { return s.Time.IsZero() }) {
		slices.SortStableFunc(snapshots, func(a, b *snapshot.Snapshot) int { return a.Time.Compare(b.Time) })
	}
	return snapshots
}
