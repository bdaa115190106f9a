// Package fleet is the model of many processes' memory over days, as a metrics
// store gives it and the analyser takes it.
package fleet

import (
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Fleet is the history of the instances that one selector matched.
type Fleet struct {
	// Server and Selector say where it comes from.
	Server, Selector string
	Start, End       time.Time
	// Step is the time that each point covers. It divides two hours.
	Step      time.Duration
	Instances []*Instance
	// Partial is set when the server may have left data out.
	Partial bool
	Notes   []snapshot.Note
}

// An Instance is one pod's container or one scrape target, across its restarts.
type Instance struct {
	Name   string
	Labels map[string]string
	// Workload is shared by the instances that replace one another in a rollout.
	Workload string
	// Namespace, Pod and Container are empty outside Kubernetes. Address is the host and
	// port that serve the process's own metrics, if it has any.
	Namespace, Pod, Container, Address string
	// Java is set if its heap metrics are a JVM's.
	Java   bool
	Curves [Quantities]Curve
	// Restarts counts the restarts in each step that had any. Without
	// RestartsKnown, no metric would have shown one.
	Restarts      Curve
	RestartsKnown bool
	// LimitBytes is the container's limit, and RuntimeLimitBytes is GOMEMLIMIT or -Xmx. Zero is none.
	LimitBytes, RuntimeLimitBytes int64
}

// A Quantity is something that is measured. All but Goroutines are in bytes.
type Quantity int

// The quantities.
const (
	// Heap is the lowest in each step, which leaves out garbage.
	Heap Quantity = iota
	Goroutines
	// Resident is the process's RSS or, failing that, its container's.
	Resident
	// Native is what is resident beyond all that the Go runtime holds. It can be
	// negative, since the runtime counts pages that it has not touched.
	Native
	// WorkingSet is the container's, and includes active file cache.
	WorkingSet
	// UsedHeap is a JVM's, with the garbage of its old generation. It moves between the
	// collections that update Heap, which can be days apart.
	UsedHeap
	// Quantities is how many there are.
	Quantities
)

// A Curve is in order of time, and lacks the steps in which nothing was scraped.
type Curve []Point

// A Point stands for the step that ends at Unix, in seconds.
type Point struct{ Unix, Value int64 }

// Last returns the latest point of a curve that is not empty.
func (c Curve) Last() Point { return c[len(c)-1] }

// Seconds is the time from the first point to the last.
func (c Curve) Seconds() int64 {
	if len(c) == 0 {
		return 0
	}
	return c.Last().Unix - c[0].Unix
}
