package leaktest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/cli/sourcelines"
	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
	"github.com/leakhunt/leakhunt/leaktest/internal/frozen"
)

const (
	// moments is how many snapshots diagnose takes: one more than the analyser needs to be sure.
	moments = 7
	// From this index on, snapshots also examine the code of what grows, to find any limit on its size.
	firstFocused = 5
	// The sampling rate is set to take about this many samples of the leak, to show where it is allocated.
	wantedSamples = 200
)

// A diagnosis is the result of diagnose, which analyses growth that the rounds have found.
type diagnosis struct {
	// gain is the exact growth during the diagnosis, and grew whether that matters.
	gain tally
	grew bool
	// goesOn is set if at least a third of the gain came in the later half.
	goesOn bool
	result *analyze.Result
	// graphErr says why the result rests on profiles.
	graphErr error
}

// A recording holds a diagnosis's snapshots outside the heap, where they do not count as growth: as forked
// copies of the process, and as profiles in a folder.
type recording struct {
	dir      string
	copies   frozen.Series
	graphErr error
	began    time.Time
	step     time.Duration
}

// diagnose doubles the calls once more, in even rounds, and records each.
func (r *runner) diagnose(dir string, expected tally) (*diagnosis, error) {
	rec := &recording{dir: dir, began: time.Now()}
	defer rec.copies.Close()
	if r.noGraph {
		rec.graphErr = errors.ErrUnsupported
	}
	tallies, err := r.record(rec, expected)
	if err != nil {
		return nil, err
	}
	l := &diagnosis{gain: r.settledGain(tallies[0])}
	l.goesOn = 3*tallies[moments/2].minus(tallies[0]).heapBytes <= 2*l.gain.heapBytes
	if l.grew = r.matters(l.gain); !l.grew {
		return l, nil
	}
	files := sourcelines.NewFinder(nil, 0)
	options := files.Options(r.ignore)
	plumbing.Of(&options).GrowthOnly = true // earlier tests may have left anything
	var snapshots []*snapshot.Snapshot
	if l.graphErr = rec.graphErr; l.graphErr == nil {
		snapshots, l.graphErr = rec.readGraphs(options)
	}
	if l.graphErr != nil {
		if snapshots, err = rec.readProfiles(); err != nil {
			return nil, err
		}
	}
	l.result = analyze.Analyze(snapshots, options)
	files.Annotate(l.result)
	return l, nil
}

// record returns the tally at each moment.
func (r *runner) record(rec *recording, expected tally) (tallies [moments]tally, err error) {
	// Go's usual rate would take no sample at all of a small leak.
	defer func(usual int) { runtime.MemProfileRate = usual }(runtime.MemProfileRate)
	runtime.MemProfileRate = int(max(expected.heapBytes, leastBytes) / wantedSamples)
	each := (r.made + moments - 2) / (moments - 1)
	for i := range moments {
		if i > 0 {
			r.call(each)
		}
		tallies[i] = r.count() // first: a profile is as old as the last collection
		if err := rec.add(i); err != nil {
			return tallies, err
		}
		if i == 0 {
			tallies[i] = r.count() // again, for the first recording sets things up
		}
	}
	rec.step = time.Since(rec.began) / moments
	return tallies, nil
}

func (rec *recording) add(moment int) error {
	if rec.graphErr == nil {
		rec.graphErr = rec.copies.Add()
	}
	// Always, since it may turn out only later that the copies cannot be read.
	return errors.Join(rec.writeProfile("heap", moment), rec.writeProfile("goroutine", moment))
}

func (rec *recording) path(kind string, moment int) string {
	return filepath.Join(rec.dir, fmt.Sprint(kind, moment))
}

func (rec *recording) writeProfile(kind string, moment int) error {
	file, err := os.Create(rec.path(kind, moment))
	if err != nil {
		return err
	}
	return errors.Join(pprof.Lookup(kind).WriteTo(file, 0), file.Close())
}

// timeOf gives the snapshots evenly spaced times. A leak grows with the calls, and real times on a
// busy machine would make steady growth look uneven.
func (rec *recording) timeOf(moment int) time.Time {
	return rec.began.Add(time.Duration(moment) * max(rec.step, time.Millisecond))
}

func (rec *recording) readGraphs(options analyze.Options) ([]*snapshot.Snapshot, error) {
	rec.copies.Select(0)
	reader, err := goheap.NewReader(&rec.copies)
	if err != nil {
		return nil, err
	}
	var snapshots []*snapshot.Snapshot
	for i := range moments {
		rec.copies.Select(i)
		reading := goheap.Options{MaxPause: time.Hour, SkipDominators: true} // a copy can wait
		if i >= firstFocused {
			reading.Focus = plumbing.Of(analyze.Analyze(snapshots, options)).Focus
		}
		s, err := reader.Snapshot(context.Background(), reading)
		if err != nil {
			return nil, err
		}
		s.Time, snapshots = rec.timeOf(i), append(snapshots, s)
	}
	return snapshots, nil
}

func (rec *recording) readProfiles() ([]*snapshot.Snapshot, error) {
	target := snapshot.Target{Runtime: runtime.Version()}
	if build, ok := debug.ReadBuildInfo(); ok {
		target.Module = build.Main.Path
	}
	var snapshots []*snapshot.Snapshot
	for i := range moments {
		s, heapErr := rec.readProfile("heap", i)
		goroutines, goroutineErr := rec.readProfile("goroutine", i)
		if err := errors.Join(heapErr, goroutineErr); err != nil {
			return nil, err
		}
		s.Time, s.Target, s.Goroutines, s.Heap.AfterGC = rec.timeOf(i), target, goroutines.Goroutines, true
		snapshots = append(snapshots, s)
	}
	return snapshots, nil
}

func (rec *recording) readProfile(kind string, moment int) (*snapshot.Snapshot, error) {
	file, err := os.Open(rec.path(kind, moment))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return snapfile.Read(file, kind+" profile", snapfile.Limits{})
}
