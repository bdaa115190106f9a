package recorder

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/goheap/profiles"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	mib  = 1 << 20
	tick = 20 * time.Millisecond
)

// The stacks of a simulated process.
const (
	atStart = iota
	usualLoad
	request
)

var stackNames = []string{"main.load", "main.listPage", "main.export"}

// A process has a heap that is collected when it doubles, and never gives memory back.
type process struct {
	tracker
	now    time.Time
	counts []profiles.Counts
	// live is what each stack keeps, and marked what it kept at the latest collection.
	live, marked                    []int64
	goalBytes, heapRSS, nativeBytes int64
	usualBytesPerSecond             int64
	reads                           int
	isGone                          bool
}

func newProcess(liveBytes, usualBytesPerSecond int64) *process {
	p := &process{now: time.Unix(1e9, 0), counts: make([]profiles.Counts, 3), live: make([]int64, 3), usualBytesPerSecond: usualBytesPerSecond}
	p.tracker = tracker{log: &Log{}, pid: 7, born: p.now, records: p}
	p.allocate(atStart, liveBytes, true)
	p.collect()
	p.collect()
	return p
}

func (p *process) Len() int { return 1000 }

func (p *process) Read() ([]profiles.Counts, error) {
	if p.reads++; p.isGone {
		return nil, errors.New("gone")
	}
	return slices.Clone(p.counts), nil
}

func (p *process) Stack(index int) snapshot.Stack {
	return snapshot.Stack{{Function: stackNames[index]}}
}

func (p *process) collect() {
	p.goalBytes = 4 * mib
	for i := range p.counts {
		if p.counts[i].InUseBytes = p.live[i]; p.marked != nil {
			p.counts[i].SurvivedBytes = p.marked[i]
		}
		p.goalBytes += 2 * p.live[i]
	}
	p.marked = slices.Clone(p.live)
}

func (p *process) allocate(stack int, bytes int64, keep bool) {
	p.counts[stack].AllocatedBytes += bytes
	if p.counts[stack].InUseBytes += bytes; keep {
		p.live[stack] += bytes
	}
	heap := p.counts[0].InUseBytes + p.counts[1].InUseBytes + p.counts[2].InUseBytes
	if p.heapRSS = max(p.heapRSS, heap); heap > p.goalBytes {
		p.collect()
	}
}

// run lets time pass under the usual load, while a stack allocates that much more.
func (p *process) run(d time.Duration, stack int, bytes int64, keep bool) {
	for range d / tick {
		p.allocate(usualLoad, p.usualBytesPerSecond/int64(time.Second/tick), false)
		p.allocate(stack, bytes/int64(d/tick), keep)
		p.now = p.now.Add(tick)
		p.observe(sample{p.now, 10*mib + p.heapRSS + p.nativeBytes, p.heapRSS + p.nativeBytes})
	}
}

func (p *process) idle(d time.Duration) { p.run(d, request, 0, false) }

func (p *process) onlyRise(t *testing.T) snapshot.Rise {
	t.Helper()
	rises := p.log.Rises()
	if len(rises) != 1 || rises[0].Heap == nil {
		t.Fatalf("the rises are %+v", rises)
	}
	return rises[0]
}

func wantOnlySite(t *testing.T, r snapshot.Rise, stack int, leastBytes int64) {
	t.Helper()
	if s := r.Heap.Sites; len(s) != 1 || s[0].Stack[0].Function != stackNames[stack] || s[0].Bytes < leastBytes {
		t.Errorf("the sites are %+v, want %s with %d MiB", s, stackNames[stack], leastBytes/mib)
	}
}

func TestARequestIsToldFromTheUsualLoadAndItsGarbage(t *testing.T) {
	p := newProcess(10*mib, 40*mib)
	p.idle(time.Minute)
	began := p.now
	p.run(2*time.Second, request, 600*mib, true)
	p.live[request] = 0
	p.idle(time.Minute)

	r := p.onlyRise(t)
	wantOnlySite(t, r, request, 560*mib)
	if r.Time.Sub(began).Abs() > 100*time.Millisecond || r.TopTime.Sub(began.Add(2*time.Second)).Abs() > time.Second {
		t.Errorf("it climbed from %s to %s", r.Time.Sub(began), r.TopTime.Sub(began))
	}
	if r.Bytes() < 580*mib || r.Bytes() > 720*mib || r.Fatal || r.EndTime.IsZero() || !r.Heap.Calmed || r.Heap.SurvivedBytes < 200*mib {
		t.Errorf("the rise is %+v, with %+v", r, *r.Heap)
	}
	if !p.log.TakeLook() || p.log.TakeLook() {
		t.Error("it did not ask for exactly one look")
	}
}

func TestAKilledProcessLeavesItsLastReading(t *testing.T) {
	for _, outOfMemory := range []bool{false, true} {
		p := newProcess(10*mib, 20*mib)
		p.idle(time.Minute)
		p.run(400*time.Millisecond, request, 400*mib, true)
		p.isGone = true
		p.run(2*tick, request, 40*mib, true)
		p.died(p.now, outOfMemory)

		r := p.onlyRise(t)
		if wantOnlySite(t, r, request, 370*mib); !r.Fatal || r.OutOfMemory != outOfMemory || r.Bytes() < 420*mib {
			t.Errorf("the rise is %+v", r)
		}
	}
}

func TestARequestThatTakesMinutesIsOneRise(t *testing.T) {
	p := newProcess(10*mib, mib)
	p.idle(time.Minute)
	p.run(2*time.Minute, request, 600*mib, true)
	p.died(p.now, true)
	wantOnlySite(t, p.onlyRise(t), request, 560*mib)
}

func TestASmallRiseCountsOnlyIfItEndsInAnOOMKill(t *testing.T) {
	for outOfMemory, want := range map[bool]int{false: 0, true: 1} {
		p := newProcess(1000*mib, 0)
		p.idle(time.Minute)
		p.run(time.Second, request, 200*mib, true)
		if p.died(p.now, outOfMemory); len(p.log.Rises()) != want {
			t.Errorf("with an OOM kill %v, the rises are %+v", outOfMemory, p.log.Rises())
		}
	}
}

func TestALaterDeathIsBlamedOnARiseOnlyIfMemoryRanOut(t *testing.T) {
	for _, outOfMemory := range []bool{false, true} {
		p := newProcess(10*mib, 0)
		p.idle(time.Minute)
		p.run(time.Second, request, 300*mib, true)
		p.idle(10 * time.Second)
		if p.died(p.now, outOfMemory); p.onlyRise(t).Fatal != outOfMemory {
			t.Errorf("with an OOM kill %v, the rise is %+v", outOfMemory, p.onlyRise(t))
		}
	}
}

func TestRequestsThatPileUpAreBlamedThoughTheyComeAsUsual(t *testing.T) {
	p := newProcess(10*mib, 100*mib)
	p.idle(time.Minute)
	p.usualBytesPerSecond = 0
	p.run(5*time.Second, usualLoad, 500*mib, true)
	p.died(p.now, true)
	wantOnlySite(t, p.onlyRise(t), usualLoad, 400*mib)
}

func TestGarbageEndsOnlyWhenItsLoadDoes(t *testing.T) {
	p := newProcess(300*mib, mib)
	p.idle(time.Minute)
	p.run(20*time.Second, request, 6000*mib, false)
	if r := p.onlyRise(t); !r.EndTime.IsZero() || r.Heap.Calmed {
		t.Errorf("under load, the rise is %+v, with %+v", r, *r.Heap)
	}
	p.collect()
	p.idle(5 * time.Second)
	if r := p.onlyRise(t); r.EndTime.IsZero() || r.Heap.SurvivedBytes > 0 || r.Heap.AllocatedBytes < 5000*mib {
		t.Errorf("afterwards, the rise is %+v, with %+v", r, *r.Heap)
	}
}

func TestWhatStaysNeverEndsAndDoesNotJoinALaterSpike(t *testing.T) {
	p := newProcess(10*mib, 0)
	p.idle(5 * time.Second)
	p.run(time.Second, atStart, 200*mib, true)
	p.idle(10 * time.Second)
	p.run(time.Second, request, 600*mib, true)
	p.live[request] = 0
	p.collect()
	p.idle(10 * time.Minute)
	rises := p.log.Rises()
	if len(rises) != 2 || !rises[0].EndTime.IsZero() || rises[1].EndTime.IsZero() || rises[1].FromBytes < 200*mib || len(p.open) > 0 {
		t.Fatalf("the rises are %+v", rises)
	}
	wantOnlySite(t, rises[1], request, 560*mib)
}

func TestNativeMemoryBlamesNoStack(t *testing.T) {
	p := newProcess(10*mib, 20*mib)
	p.idle(time.Minute)
	p.nativeBytes = 300 * mib
	p.idle(2 * time.Second)
	p.nativeBytes = 0
	p.idle(2 * time.Second)
	if r := p.onlyRise(t); len(r.Heap.Sites) > 0 || r.EndTime.IsZero() || r.Bytes() < 300*mib {
		t.Errorf("the rise is %+v, with %+v", r, *r.Heap)
	}
}

func TestASlowLeakIsNoRiseAndCostsFewReadings(t *testing.T) {
	p := newProcess(10*mib, 5*mib)
	p.run(10*time.Minute, request, 300*mib, true)
	for _, r := range p.log.Rises() {
		if r.Heap.UnusualBytes > r.Bytes()/goneParts {
			t.Errorf("the leak was blamed for %+v", r)
		}
	}
	if p.reads > 800 {
		t.Errorf("the records were read %d times in 600 s", p.reads)
	}
}

func TestTheLogKeepsTheLatestAndTheWorst(t *testing.T) {
	var log Log
	for i := range int64(100) {
		log.Put(snapshot.Rise{Time: time.Unix(i, 0), PeakBytes: 100 - i, Fatal: i == 50})
	}
	var kept []int64
	for _, r := range log.Rises() {
		kept = append(kept, r.Time.Unix())
	}
	if want := []int64{0, 1, 2, 3, 4, 5, 6, 7, 8, 50, 90, 91, 92, 93, 94, 95, 96, 97, 98, 99}; !slices.Equal(kept, want) {
		t.Errorf("kept %v", kept)
	}
}
