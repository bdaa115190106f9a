package snapfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// formatVersion is the capture format that is written, and the newest that is
// read. docs/capture-format.md describes it.
const formatVersion = 2

// The files of a capture folder, and of each snapshot's folder.
const (
	manifestFile = "manifest.json"
	lockFile     = ".lock"
	partialName  = ".partial"

	figuresFile   = "snapshot.json"
	heapFile      = "heap.pb.gz"
	goroutineFile = "goroutine.pb.gz"
	leakedFile    = "goroutineleak.pb.gz"
	graphFile     = "graph.json.gz"
	holdersFile   = "holders.pb.gz"
)

// These names are all that a manifest may list, so it cannot point elsewhere.
var (
	snapshotName = regexp.MustCompile(`^\d{4,9}$`)
	otherName    = regexp.MustCompile(`^process-\d{1,9}$`)
)

type manifest struct {
	Format    int             `json:"format"`
	Snapshots []string        `json:"snapshots"`
	Notes     []snapshot.Note `json:"notes,omitempty"`
	Rises     []snapshot.Rise `json:"rises,omitempty"`
	// Others are the folders of the captures of the command's other processes.
	Others []string `json:"others,omitempty"`
	Facts
}

// Facts are about a capture as a whole, and may be learnt after its last snapshot was saved.
// They are fields of that [snapshot.Snapshot] once the capture is opened.
type Facts struct {
	OutOfMemory   bool `json:"out_of_memory,omitempty"`
	WorkersUnseen bool `json:"workers_unseen,omitempty"`
	CutShort      bool `json:"cut_short,omitempty"`
	OpenEnded     bool `json:"open_ended,omitempty"`
	Wanted        int  `json:"wanted,omitempty"`
}

// FactsOf returns the facts that a snapshot has.
func FactsOf(s *snapshot.Snapshot) Facts {
	return Facts{s.OutOfMemory, s.WorkersUnseen, s.CutShort, s.OpenEnded, s.Wanted}
}

// With returns all that either says.
func (f Facts) With(other Facts) Facts {
	return Facts{
		f.OutOfMemory || other.OutOfMemory, f.WorkersUnseen || other.WorkersUnseen, f.CutShort || other.CutShort,
		f.OpenEnded || other.OpenEnded, max(f.Wanted, other.Wanted),
	}
}

// AddTo sets the facts in a snapshot.
func (f Facts) AddTo(s *snapshot.Snapshot) {
	f = f.With(FactsOf(s))
	s.OutOfMemory, s.WorkersUnseen, s.CutShort = f.OutOfMemory, f.WorkersUnseen, f.CutShort
	s.OpenEnded, s.Wanted = f.OpenEnded, f.Wanted
}

// figures is the part of a snapshot that has no file of its own. It repeats
// the format, since a snapshot's folder is passed around alone.
type figures struct {
	Format int             `json:"format"`
	Time   time.Time       `json:"time,omitzero"`
	Target snapshot.Target `json:"target,omitzero"`
	Memory snapshot.Memory `json:"memory,omitzero"`
	// Files tells a part that was lost from one that was never taken.
	Files       []string             `json:"files"`
	Gauges      map[string]gauge     `json:"gauges,omitzero"`
	Notes       []snapshot.Note      `json:"notes,omitzero"`
	CPUTime     time.Duration        `json:"cpu_ns,omitempty"`
	Stopped     bool                 `json:"stopped,omitempty"`
	Children    []snapshot.Child     `json:"children,omitempty"`
	Classes     []snapshot.TypeUsage `json:"classes,omitempty"`
	Incomplete  bool                 `json:"incomplete,omitempty"`
	Light       bool                 `json:"light,omitempty"`
	GraphFailed bool                 `json:"graph_failed,omitempty"`
	Traces      []snapshot.Trace     `json:"traces,omitempty"`
	Facts
}

var (
	errNewer    = errors.New("upgrade leakhunt to read it")
	errNoFormat = errors.New("it has no format version")
)

// A gauge is a JSON number or, where JSON has none, "NaN", "+Inf" or "-Inf".
type gauge float64

func (g gauge) MarshalJSON() ([]byte, error) {
	if v := float64(g); math.IsNaN(v) || math.IsInf(v, 0) {
		return json.Marshal(fmt.Sprint(v))
	}
	return json.Marshal(float64(g))
}

func (g *gauge) UnmarshalJSON(data []byte) error {
	v, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64)
	if err != nil {
		return errors.New("a gauge is not a number")
	}
	*g = gauge(v)
	return nil
}

func convertGauges[To, From ~float64](from map[string]From) map[string]To {
	if from == nil {
		return nil
	}
	to := make(map[string]To, len(from))
	for name, v := range from {
		to[name] = To(v)
	}
	return to
}
