package perf

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Probe is one event on each of a process's threads. Threads that start later do
// not inherit it, because the kernel keeps no credit for inherited events.
type Probe struct {
	spec    Spec
	threads []*threadEvent
}

// A threadEvent is one event with its buffer.
type threadEvent struct {
	fd   int
	ring ring
	// granted and seen count samples since the start.
	granted, seen int
	// oldGrant is what granted was before the last renewal, at renewedAt. If
	// sample number oldGrant is older than that, the event was off in between.
	oldGrant  int
	renewedAt Time
}

// Now reads the clock that stamps samples.
func Now() Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // that clock is always there
	return Time(now.Nano())
}

// Open prepares a probe on the threads with the given ids. It starts at the first Renew.
func Open(tids []int, spec Spec) (*Probe, error) {
	p, attr := &Probe{spec: spec}, attributes(spec)
	for _, tid := range tids {
		fd, err := unix.PerfEventOpen(attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if errors.Is(err, unix.ESRCH) {
			continue // the thread has ended
		}
		if err != nil {
			p.Close()
			return nil, explain(err)
		}
		t := &threadEvent{fd: fd}
		p.threads = append(p.threads, t)
		t.ring, err = unix.Mmap(fd, 0, os.Getpagesize()+spec.BufferBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if err != nil {
			p.Close()
			return nil, fmt.Errorf("there is no locked memory left for its buffers (%w); raise ulimit -l", err)
		}
	}
	return p, nil
}

func explain(err error) error {
	switch {
	case errors.Is(err, os.ErrPermission):
		return ErrNotPermitted
	case errors.Is(err, unix.ENOSPC):
		return errors.New("the process's debug registers are in use; end the debugger or the other leakhunt")
	case errors.Is(err, unix.EMFILE):
		return errors.New("it needs a file descriptor for each thread; raise ulimit -n")
	default:
		return fmt.Errorf("%w (perf_event_open: %w)", ErrUnsupported, err)
	}
}

func attributes(spec Spec) *unix.PerfEventAttr {
	const breakOnWrite, breakOnExecute = 2, 4 // linux/hw_breakpoint.h
	attr := &unix.PerfEventAttr{
		Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})), Sample: max(spec.Period, 1), Sample_type: sampleParts,
		Sample_regs_user: sampledRegisters, Sample_stack_user: spec.StackBytes, Clockid: unix.CLOCK_MONOTONIC,
		Bits: unix.PerfBitDisabled | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv |
			unix.PerfBitExcludeCallchainKernel | unix.PerfBitUseClockID,
	}
	switch spec.Event {
	case Write:
		attr.Type, attr.Bp_type, attr.Ext1, attr.Ext2 = unix.PERF_TYPE_BREAKPOINT, breakOnWrite, spec.Address, uint64(spec.Bytes)
	case Execute:
		attr.Type, attr.Bp_type, attr.Ext1, attr.Ext2 = unix.PERF_TYPE_BREAKPOINT, breakOnExecute, spec.Address, wordBytes
	case Fault:
		attr.Type, attr.Config = unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS
	}
	return attr
}

// Renew restores the credit of the threads that have used half of theirs. This is the
// only way in which an event is ever switched on.
func (p *Probe) Renew() {
	for _, t := range p.threads {
		// More must be positive: to the kernel, a credit of zero means no bound.
		more := p.spec.Credit - (t.granted - t.seen)
		if more > 0 && 2*more >= p.spec.Credit && unix.IoctlSetInt(t.fd, unix.PERF_EVENT_IOC_REFRESH, more) == nil {
			t.oldGrant, t.granted, t.renewedAt = t.granted, t.granted+more, Now()
		}
	}
}

// Drain returns the new samples, in no order. If events may have been missed, because
// a credit or a buffer ran out, gap is the time from which; else it is zero.
func (p *Probe) Drain() (samples []Sample, gap Time) {
	missedFrom := func(t Time) {
		if gap == 0 || t < gap {
			gap = t
		}
	}
	for _, t := range p.threads {
		before := len(samples)
		var complete bool
		samples, complete = t.ring.drain(samples, maxSampleBytes+int(p.spec.StackBytes))
		for _, s := range samples[before:] {
			if t.seen++; t.seen >= t.granted || t.seen == t.oldGrant && s.Time < t.renewedAt {
				missedFrom(s.Time)
			}
		}
		switch {
		case complete:
		case len(samples) > before:
			missedFrom(samples[len(samples)-1].Time)
		default:
			missedFrom(t.renewedAt)
		}
	}
	return samples, gap
}

// Close ends the events.
func (p *Probe) Close() {
	for _, t := range p.threads {
		_, _ = unix.Munmap(t.ring), unix.Close(t.fd) // there is nothing to do about a failure
	}
	p.threads = nil
}
