package analyze

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A signal gives a level in MiB at a moment, which runs from 0 to 1 over the window.
type signal func(at float64) float64

// simulate returns n graphs, about a minute apart, of one holder that follows the signal.
func simulate(r *rand.Rand, n int, level signal) []*snapshot.Snapshot {
	return snapshots(n, func(s *snapshot.Snapshot, step int64) {
		minutes := float64(step - 1)
		if step > 1 && int(step) < n {
			minutes += 0.4 * (r.Float64() - 0.5) // capture's jitter
		}
		s.Time = epoch.Add(time.Duration(minutes * float64(time.Minute)))
		s.Graph = graphOf(holder("g:main.cache", 1, int64((100+level(minutes/float64(n-1)))*mib)))
	})
}

// TestErrorRates holds the verdicts to the rates that docs/figures.md states.
func TestErrorRates(t *testing.T) {
	const series = 500
	// Each row returns its signal and that signal's true rise, in standard deviations of its noise.
	type row func(r *rand.Rand, n int) (signal, float64)
	ramp := func(r *rand.Rand, rise float64) (signal, float64) {
		return func(at float64) float64 { return rise*at + r.NormFloat64() }, rise
	}
	for _, test := range []struct {
		name                      string
		row                       row
		mostAccused, leastCleared float64
		leastFound                map[int]float64
	}{
		{name: "white noise", mostAccused: 0.01, leastCleared: 0.85, row: func(r *rand.Rand, _ int) (signal, float64) { return ramp(r, 0) }},
		{name: "a plateau", mostAccused: 0.01, row: func(r *rand.Rand, _ int) (signal, float64) {
			height, full := 6+44*r.Float64(), 0.15+0.35*r.Float64()
			return func(at float64) float64 { return height*min(at/full, 1) + r.NormFloat64() }, 0
		}},
		{name: "a sawtooth", mostAccused: 0.03, row: func(r *rand.Rand, n int) (signal, float64) {
			shortest := 1.3 / float64(n)
			period, phase := shortest+(0.5-shortest)*r.Float64(), r.Float64()
			return func(at float64) float64 { return 20*math.Mod(at/period+phase, 1) + 0.2*r.NormFloat64() }, 0
		}},
		{name: "a random walk", mostAccused: 0.05, row: func(r *rand.Rand, _ int) (signal, float64) {
			level := 0.0
			return func(float64) float64 { level += r.NormFloat64(); return level }, 0
		}},
		{name: "a faint ramp", mostAccused: 1, row: func(r *rand.Rand, _ int) (signal, float64) { return ramp(r, 4*r.Float64()) }},
		{name: "a rise of 6", mostAccused: 1, leastFound: map[int]float64{24: 0.5, 100: 0.95},
			row: func(r *rand.Rand, _ int) (signal, float64) { return ramp(r, 6) }},
		{name: "a rise of 12", mostAccused: 1, leastFound: map[int]float64{12: 0.95, 20: 0.95, 24: 0.95, 100: 0.95},
			row: func(r *rand.Rand, _ int) (signal, float64) { return ramp(r, 12) }},
		{name: "a last dip", mostAccused: 1, leastFound: map[int]float64{12: 1, 20: 1, 24: 1, 100: 1},
			row: func(r *rand.Rand, n int) (signal, float64) {
				rise := 5 + 50*r.Float64()
				return func(at float64) float64 {
					if at == 1 {
						return 0.8 * rise * float64(n-2) / float64(n-1)
					}
					return rise * at
				}, rise
			}},
	} {
		for _, n := range []int{12, 20, 24, 100} {
			t.Run(fmt.Sprintf("%s in %d snapshots", test.name, n), func(t *testing.T) {
				if testing.Short() && n != 12 {
					t.Skip("the longer series take some seconds")
				}
				t.Parallel()
				r := rand.New(rand.NewPCG(10, uint64(n)))
				counts, aboveFloor := map[Verdict]float64{}, 0.0
				for range series {
					level, rise := test.row(r, n)
					result := Analyze(simulate(r, n, level), Options{})
					counts[result.Verdict]++
					if result.Verdict == NoLeak && rise*mib/float64(60*(n-1)) > float64(result.DetectionFloorBytesPerSecond) {
						aboveFloor++
					}
				}
				accused, cleared := counts[Leak]/series, counts[NoLeak]/series
				t.Logf("leak %.1f%%, no-leak %.1f%%, above the floor %.1f%%", 100*accused, 100*cleared, 100*aboveFloor/series)
				if accused > test.mostAccused || accused < test.leastFound[n] || cleared < test.leastCleared || aboveFloor/series > 0.01 {
					t.Fail()
				}
			})
		}
	}
}

func TestASampledLeakIsRarelyAboveTheFloor(t *testing.T) {
	const series = 500
	for _, turnoverBytes := range []int64{0, 500 * mib} {
		r, cleared, aboveFloor := rand.New(rand.NewPCG(11, uint64(turnoverBytes))), 0, 0
		for range series {
			bytesPerStep, keptBytes := r.Float64()*float64(2*mib+turnoverBytes/50), int64(0)
			result := Analyze(slowly(snapshots(12, func(s *snapshot.Snapshot, step int64) {
				keptBytes += churning(r, "", int64(bytesPerStep), step).Bytes
				busy := churning(r, "main.keep main.main", turnoverBytes, step)
				busy.Bytes, busy.AllocatedBytes = busy.Bytes+keptBytes, busy.AllocatedBytes+keptBytes
				s.Heap = heapOf(busy)
			})), Options{})
			if result.Verdict != NoLeak {
				continue
			}
			if cleared++; bytesPerStep/100 > float64(result.DetectionFloorBytesPerSecond) {
				aboveFloor++
			}
		}
		if cleared == 0 || aboveFloor > series/100 {
			t.Errorf("with a turnover of %d: %d cleared, %d of them above the floor", turnoverBytes, cleared, aboveFloor)
		}
	}
}

// Each graph catches another batch at a random length, or none at all.
func TestABatchThatComesAndGoesIsRarelyASuspect(t *testing.T) {
	const series = 1000
	r, counts := rand.New(rand.NewPCG(10, 0)), map[Verdict]float64{}
	for range series {
		counts[Analyze(snapshots(12, func(s *snapshot.Snapshot, _ int64) {
			s.Graph = app(holder("main.App.rows", 1, mib))
			if length := 12 * r.Int64N(4); length > 0 {
				batch := container("main.Batch.rows", snapshot.ShapeSlice, "main.row", length)
				batch.Shape.Front, batch.Shape.Back = r.Uint32(), r.Uint32()
				s.Graph = app(holder("main.App.rows", 1, mib), holder("main.App.open", 1, 64, batch))
			}
		}), Options{}).Verdict]++
	}
	accused, cleared := counts[Leak]/series, counts[NoLeak]/series
	if t.Logf("leak %.1f%%, no-leak %.1f%%", 100*accused, 100*cleared); accused > 0.005 || cleared < 0.97 {
		t.Fail()
	}
}
