// Package fleettest makes up the metrics of Go services, with noise, and serves them
// from a real Prometheus or VictoriaMetrics.
package fleettest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// MiB is the unit of a Service's sizes.
const MiB = 1 << 20

// A Service says how its replicas behave. Sizes are in MiB.
type Service struct {
	Name     string
	Replicas int
	// Base is the live heap at rest.
	Base float64
	// Daily is what the busiest hour adds, and Weekend the share of that which two days in seven lack.
	Daily, Weekend float64
	// WarmUp is what a cache holds in the end. It lacks 1/e of that after WarmUpTime.
	WarmUp     float64
	WarmUpTime time.Duration
	// Flush is what a buffer gathers in FlushEvery.
	Flush      float64
	FlushEvery time.Duration
	// Step is added for good at StepAgo before the end.
	Step    float64
	StepAgo time.Duration
	// Wander is the deviation of a level that forgets its past in six hours.
	Wander float64
	// The leaks are for each hour. They began LeakAgo before the end or, if that is
	// zero, before the history. With FollowsLoad they are slower at night.
	HeapLeak, NativeLeak, GoroutineLeak float64
	LeakAgo                             time.Duration
	FollowsLoad                         bool
	// A process ends after about Life, or when it reaches Limit. With Rollouts, Life gives a new pod.
	Life     time.Duration
	Rollouts bool
	Limit    float64
}

// A Process is one run of one replica.
type Process struct {
	Service *Service
	Pod     string
	// Address is the pod's.
	Address string
	Started time.Time
	Scrapes []Scrape
}

// A Scrape has sizes in bytes.
type Scrape struct {
	Unix                                     int64
	HeapAlloc, Goroutines, Runtime, Resident float64
}

// Simulate returns every replica's processes in order, from since before end.
func (s *Service) Simulate(random *rand.Rand, end time.Time, since, interval time.Duration) (all []*Process) {
	w := world{Service: s, random: random, end: end, interval: interval, peakHour: 24 * random.Float64(), weekendDay: random.IntN(7)}
	for range max(s.Replicas, 1) {
		var p *Process
		now := end.Add(-since - time.Duration(random.Int64N(int64(interval))))
		for killed := false; now.Before(end); {
			next := &Process{Service: s, Started: now}
			if p == nil || s.Rollouts && !killed {
				next.Pod = fmt.Sprintf("%s-%08x-%05x", s.Name, random.Uint32(), random.IntN(1<<20))
				next.Address = fmt.Sprintf("pod%d.%s.invalid:8080", len(all), s.Name)
			} else {
				next.Pod, next.Address = p.Pod, p.Address
			}
			p = next
			now, killed = w.run(p)
			all = append(all, p)
		}
	}
	return all
}

// A world is what the replicas of a service share.
type world struct {
	*Service
	random     *rand.Rand
	end        time.Time
	interval   time.Duration
	peakHour   float64
	weekendDay int
}

// load is from 0 at night to about 1, and no two days are quite alike.
func (w world) load(at time.Time) float64 {
	days := (float64(at.Unix())/3600-w.peakHour)/24 + 0.5
	day, phase := math.Modf(days)
	load := math.Pow((1-math.Cos(2*math.Pi*phase))/2, 1.5) * (1 + 0.1*math.Sin(day*12.9898+w.peakHour))
	if (int(day)+w.weekendDay)%7 < 2 {
		load *= 1 - w.Weekend
	}
	return load
}

func (w world) run(p *Process) (ended time.Time, killed bool) {
	const goroutineStack, goroutineHeap = 8.0 / 1024, 16.0 / 1024
	life := time.Duration(float64(w.Life) * (0.85 + 0.3*w.random.Float64()))
	memory := math.Exp(-w.interval.Hours() / 6)
	var leakHours, wander, runtime float64
	now := p.Started
	for ; now.Before(w.end) && (life == 0 || now.Sub(p.Started) < life) && !killed; now = now.Add(w.interval) {
		age, load := now.Sub(p.Started), w.load(now)
		if w.LeakAgo == 0 || w.end.Sub(now) < w.LeakAgo {
			pace := 1.0
			if w.FollowsLoad {
				pace = 0.4 + 1.4*load
			}
			leakHours += pace * w.interval.Hours()
		}
		wander = memory*wander + w.Wander*math.Sqrt(1-memory*memory)*w.random.NormFloat64()
		stuck := w.GoroutineLeak * leakHours
		live := w.Base + w.Daily*load + wander + w.HeapLeak*leakHours + goroutineHeap*stuck
		if w.WarmUp > 0 {
			live += w.WarmUp * (1 - math.Exp(-age.Hours()/w.WarmUpTime.Hours()))
		}
		if w.Flush > 0 {
			live += w.Flush * float64(age%w.FlushEvery) / float64(w.FlushEvery)
		}
		if w.end.Sub(now) < w.StepAgo {
			live += w.Step
		}
		live *= 1 + 0.01*w.random.NormFloat64()
		if w.random.Float64() < w.interval.Hours()/12 { // a large request, twice a day
			live += w.Base / 2
		}
		// The heap doubles between collections, and free pages are given back slowly.
		runtime = max(2.1*live+goroutineStack*stuck+10, runtime*math.Exp(-w.interval.Hours()))
		resident := runtime*(0.98+0.005*w.random.NormFloat64()) + 20 + w.NativeLeak*leakHours
		p.Scrapes = append(p.Scrapes, Scrape{
			Unix: now.Unix(), HeapAlloc: MiB * live * (1 + w.random.Float64()), Runtime: MiB * runtime, Resident: MiB * resident,
			Goroutines: math.Round(40 + stuck + w.Daily*load*(1+0.1*w.random.NormFloat64()) + 10*w.random.Float64()),
		})
		killed = w.Limit > 0 && resident > w.Limit
	}
	return now, killed
}
