package snapfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// formatVersion is the capture format that is written, and the newest that is
// read. docs/capture-format.md describes it.
const formatVersion = 1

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

// snapshotName is all that a manifest may list, so it cannot point elsewhere.
var snapshotName = regexp.MustCompile(`^\d{4,9}$`)

type manifest struct {
	Format    int             `json:"format"`
	Snapshots []string        `json:"snapshots"`
	Notes     []snapshot.Note `json:"notes,omitempty"`
}

// figures is the part of a snapshot that has no file of its own. It repeats
// the format, since a snapshot's folder is passed around alone.
type figures struct {
	Format int             `json:"format"`
	Time   time.Time       `json:"time,omitzero"`
	Target snapshot.Target `json:"target,omitzero"`
	Memory snapshot.Memory `json:"memory,omitzero"`
	// Files tells a part that was lost from one that was never taken.
	Files   []string             `json:"files"`
	Gauges  map[string]gauge     `json:"gauges,omitzero"`
	Notes   []snapshot.Note      `json:"notes,omitzero"`
	Classes []snapshot.TypeUsage `json:"classes,omitempty"`
	// Incomplete may be absent from a file, where only a note says so. See incomplete.
	Incomplete  bool             `json:"incomplete,omitempty"`
	OutOfMemory bool             `json:"out_of_memory,omitempty"`
	Traces      []snapshot.Trace `json:"traces,omitempty"`
}

// incomplete reports whether the snapshot was cut short, by its field or, in files without that field,
// by its notes. A heap profile has a "cut" note only when all that it lost was freed memory.
func (f *figures) incomplete() bool {
	return f.Incomplete || slices.ContainsFunc(f.Notes, func(n snapshot.Note) bool {
		return n.Code == "truncated" || n.Code == "cut" && n.Message != heapEndMissing
	})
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
