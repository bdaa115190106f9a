package perf

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

var watched atomic.Int64

// watchThisThread opens a watchpoint on the test's own thread.
func watchThisThread(t *testing.T, credit, bufferBytes int) *Probe {
	t.Helper()
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	p, err := Open([]int{unix.Gettid()}, Spec{
		Event: Write, Address: uint64(uintptr(unsafe.Pointer(&watched))), Bytes: 8, StackBytes: 8, Credit: credit, BufferBytes: bufferBytes,
	})
	if errors.Is(err, ErrNotPermitted) || errors.Is(err, ErrUnsupported) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func write(times int) {
	for range times {
		watched.Add(1)
	}
}

// hitsCounted is the kernel's own count, which also has the hits that found no room.
func hitsCounted(t *testing.T, p *Probe) (hits uint64) {
	t.Helper()
	if _, err := unix.Read(p.threads[0].fd, (*[8]byte)(unsafe.Pointer(&hits))[:]); err != nil {
		t.Fatal(err)
	}
	return hits
}

func TestTheKernelEndsATraceThatNobodyTends(t *testing.T) {
	const credit = 50
	for _, bufferBytes := range []int{64 << 10, 4 << 10} { // the smaller one overflows
		p := watchThisThread(t, credit, bufferBytes)
		write(10) // it is not on yet
		p.Renew()
		write(1_000_000)
		if hits := hitsCounted(t, p); hits != credit {
			t.Errorf("a million writes made %d hits, want %d", hits, credit)
		}
		if samples, gap := p.Drain(); len(samples) == 0 || gap != samples[len(samples)-1].Time {
			t.Errorf("the gap after %d samples is at %d, want it at the last", len(samples), gap)
		}
	}
}

func TestARenewedTraceMissesNothingAndSavesUpNoCredit(t *testing.T) {
	const credit = 40
	p := watchThisThread(t, credit, 16<<10)
	for range 20 { // the buffer wraps several times
		p.Renew()
		p.Renew()
		write(credit / 2)
		if samples, gap := p.Drain(); len(samples) != credit/2 || gap != 0 {
			t.Fatalf("got %d samples and a gap at %d, want %d and none", len(samples), gap, credit/2)
		}
	}
	p.Renew()
	before := hitsCounted(t, p)
	write(1000)
	if hits := hitsCounted(t, p) - before; hits != credit {
		t.Errorf("after the last renewal there were %d hits, want %d", hits, credit)
	}
}

func TestACreditThatRanOutJustBeforeItsRenewalIsAGap(t *testing.T) {
	const credit = 40
	p := watchThisThread(t, credit, 64<<10)
	p.Renew()
	write(credit / 2)
	p.Drain()
	write(credit)
	p.Renew()
	if _, gap := p.Drain(); gap == 0 {
		t.Error("writes were missed, and no gap was reported")
	}
}
