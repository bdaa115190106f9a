//go:build linux && (amd64 || arm64)

package goheap_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/stackkey"
)

// The snapshot finds its samples from the objects, and not from the list of records.
func TestTheRecordsAgreeWithASnapshot(t *testing.T) {
	for _, b := range builds() {
		t.Run(b.String(), func(t *testing.T) {
			zoo := b.start(t)
			reader, err := goheap.NewReader(zoo.image)
			must(t, err)
			records := reader.Records()
			s, err := reader.Snapshot(t.Context(), exact)
			must(t, err)
			counts, err := records.Read()
			must(t, err)
			want := slices.MaxFunc(s.Heap.Sites, func(a, b snapshot.Site) int { return cmp.Compare(a.Bytes, b.Bytes) })
			var siteBytes, totalBytes int64
			for i, c := range counts {
				if totalBytes += c.InUseBytes; stackkey.Of(records.Stack(i)) == stackkey.Of(want.Stack) {
					siteBytes += c.InUseBytes
				}
			}
			isNear := func(got, want int64) bool { return got > want*98/100 && got < want*105/100 }
			if !isNear(siteBytes, want.Bytes) || !isNear(totalBytes, s.Heap.InUseBytes()) {
				t.Errorf("%s has %d of %d bytes in the records, and %d of %d in the snapshot",
					want.Stack[0].Function, siteBytes, totalBytes, want.Bytes, s.Heap.InUseBytes())
			}
			zoo.stop()
			if _, err := records.Read(); err == nil || records.Stack(0) != nil {
				t.Error("a process that has ended was read")
			}
		})
	}
}
