// Package mutators finds, in an executable, what can add to a collection, what can remove
// from it, and which limits its size is compared with.
//
// It works in these steps, named after their files:
//
//  1. route names the fields and variables that lead to the collection: its anchors.
//  2. candidates picks the functions that could touch those, and package flow reads them.
//  3. scope gives their values types, from receivers, allocations, loads and callers.
//  4. changes, containers and variables find the instructions that change the collection.
//  5. sites ranks them, and follows them out to the holder's code.
//  6. limits finds the comparisons on the way to them. operands says what they compare,
//     effects what they lead to, and present how they would come out now.
//
// All but the last are done once for a focus.
package mutators

import (
	"errors"
	"fmt"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/read/gocode/flow"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// maxStudies bounds the studies that are cached during a long watch, in which
// the focus keeps changing. It is more than one snapshot has foci.
const maxStudies = 16

// A Reader reads the code of one executable. It is not safe for concurrent use.
type Reader struct {
	debug *gobin.Debug
	flow  *flow.Reader
	// studies has the one that was used last at its end.
	studies []*study
	// firstLimits has each concealed limit as it was first read. It is never saved.
	firstLimits map[string]snapshot.Limit
}

// NewReader does no work until it is asked about a focus.
func NewReader(binary *gobin.Binary, debug *gobin.Debug) *Reader {
	return &Reader{debug: debug, flow: flow.NewReader(binary), firstLimits: map[string]snapshot.Limit{}}
}

// The reasons why a collection's code is not read, or not all of it. None depends on the clock, so a
// busy machine reads as much as an idle one.
var (
	errLongPath     = errors.New("the path to it leads through too many objects")
	errHeapMoved    = errors.New("it was not found in an approximate heap graph; a longer --max-pause makes the graph exact")
	errTooMuchCode  = fmt.Errorf("over %s of code could change it, and only the likeliest part was searched", units.Bytes(maxCandidateBytes))
	errTooManyCalls = fmt.Errorf("the search stopped after %s calls", units.Count(maxCallsFollowed))
)

// Mechanism returns the adders, removers and limits of a collection, or nil if it has no field
// or variable to look for in the code. An error says why they are missing or incomplete. The limits
// must pass through Conceal before they are saved or shown.
func (r *Reader) Mechanism(set *objects.Set, found locate.Found) (*snapshot.Mechanism, error) {
	found = withOwners(set, found)
	switch {
	case len(found.Instances) > 0:
	case found.Partial:
		return nil, errLongPath
	case set.Copy.Inexact != "":
		return nil, errHeapMoved
	default:
		return nil, nil
	}
	// The first hop says how far above the holder the fields were found.
	s := r.studyOf(found.Focus)
	if s == nil || s.hops[0].Step != found.Instances[0].Hops[0].Step {
		// Only a study is kept. Without one, the next snapshot tries again, perhaps with a better graph.
		if s = r.study(set, found); s == nil {
			return nil, nil
		}
	}
	r.keep(s)
	return &snapshot.Mechanism{
		Focus: found.Focus, Adders: stacksOf(s.adders), Removers: stacksOf(s.removers), Limits: s.limits(set, found),
	}, s.cutShort
}

// studyOf returns the latest study of a focus, or nil.
func (r *Reader) studyOf(focus snapshot.Focus) *study {
	for _, s := range slices.Backward(r.studies) {
		if s.found.Focus.Holder == focus.Holder && slices.Equal(s.found.Focus.Path, focus.Path) {
			return s
		}
	}
	return nil
}

// keep drops only the study that has gone unused longest: this snapshot's others are yet to be asked
// for their Functions.
func (r *Reader) keep(s *study) {
	r.studies = append(slices.DeleteFunc(r.studies, func(other *study) bool { return other == s }), s)
	r.studies = slices.Delete(r.studies, 0, max(0, len(r.studies)-maxStudies))
}

// A study is the search of the code for one focus. Its results are kept for
// later snapshots.
type study struct {
	*route
	debug     *gobin.Debug
	flow      *flow.Reader
	functions map[uint64]*function
	// candidates are the functions that are searched. Others are read when they are called.
	candidates []*function
	// budget is how many more calls may be followed.
	budget int
	// mentionsSeen is scratch space for mentionsOld.
	mentionsSeen map[scopedValue]bool

	adders, removers []*site
	// unlimitedAt is the collection's length when a dear search for limits found none, or zero.
	unlimitedAt int64
	// cutShort says why some code that matters was not searched.
	cutShort error
}

// maxCallsFollowed bounds a search through callees to a few tenths of a second.
const maxCallsFollowed = 20_000

func (r *Reader) study(set *objects.Set, found locate.Found) *study {
	s := &study{
		debug: r.debug, flow: r.flow, route: newRoute(set, found),
		functions: map[uint64]*function{}, mentionsSeen: map[scopedValue]bool{},
	}
	if s.route == nil {
		return nil
	}
	s.readCandidates()
	s.search()
	if len(s.adders) == 0 && s.retry() {
		s.search()
	}
	s.rankSites()
	s.forget()
	return s
}

func (s *study) search() {
	s.adders, s.removers, s.budget = nil, nil, maxCallsFollowed
	s.inferArguments()
	for _, f := range s.candidates {
		s.findChanges(s.scopeOf(f))
	}
	if s.budget < 0 {
		s.cutShort = errTooManyCalls
	}
}
