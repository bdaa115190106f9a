package jvm

import (
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/proc"
)

func TestADumpNeedsRoomOnDiskOrUnderTheMemoryLimit(t *testing.T) {
	memory := proc.Memory{RSSBytes: 500 << 20, AnonRSSBytes: 400 << 20, LimitBytes: 1 << 30}
	for room, fits := range map[diskRoom]bool{{500 << 20, false}: false, {1 << 30, false}: true, {1 << 30, true}: false} {
		if err := room.check(600<<20, memory); (err == nil) != fits {
			t.Errorf("%+v: %v", room, err)
		}
	}
}
