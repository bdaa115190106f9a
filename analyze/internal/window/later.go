package window

import (
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// leastLaterBytes is the smallest heap at which Go collects. RSS swings by that much by itself.
const leastLaterBytes = 4 << 20

// A Rise is from the highest figure in a window's later half to the latest one after it.
type Rise struct{ FromBytes, ToBytes int64 }

// LaterRise reports whether memory rose after the window's last snapshot, as when graphs
// stop because the heap has outgrown the room for them. The rise must be more than memory
// swung in the window's later half; the earlier half may have a start-up peak.
func (w *Window) LaterRise() (Rise, bool) {
	sampled := func(s *snapshot.Snapshot) int64 {
		bytes, _ := HeapBytes(s, Profiles)
		return bytes
	}
	resident := func(s *snapshot.Snapshot) int64 { return s.Memory.RSSBytes }
	for _, figure := range []func(*snapshot.Snapshot) int64{sampled, resident} {
		var r Rise
		for _, s := range w.later() {
			if bytes := figure(s); bytes > 0 {
				r.ToBytes = bytes
			}
		}
		if r.ToBytes == 0 {
			continue
		}
		level := w.Measure(func(s *snapshot.Snapshot) (int64, bool) { return figure(s), figure(s) > 0 })
		if level == nil {
			continue
		}
		level = level[len(level)/2:]
		if r.FromBytes = slices.Max(level); r.ToBytes-r.FromBytes > max(level.Range(), leastLaterBytes) {
			return r, true
		}
	}
	return Rise{}, false
}

// later returns the run's snapshots after the window's last, which lack its basis.
func (w *Window) later() []*snapshot.Snapshot { return w.All[w.Indexes[w.Size()-1]+1 : w.run.to] }

// OnProfiles returns the same run on the basis of profiles, or nil unless they go on for longer.
func (w *Window) OnProfiles() *Window {
	if slices.ContainsFunc(w.later(), func(s *snapshot.Snapshot) bool { return s.Heap != nil }) {
		return w.onBasis(Profiles)
	}
	return nil
}

// RanOutOfMemory reports whether this run, or another of the same capture, did.
func (w *Window) RanOutOfMemory() bool {
	return slices.ContainsFunc(w.All, func(s *snapshot.Snapshot) bool { return s.OutOfMemory })
}

// Run returns all the snapshots of the chosen process, whatever their basis.
func (c Choice) Run() []*snapshot.Snapshot { return c.All[c.run.from:c.run.to] }
