// Package perf samples the threads of another process with the kernel's perf events.
// It stops nothing, writes nothing to the process and sends it no signal.
//
// Every event has a credit of hits, which the kernel counts down. At zero the kernel
// switches the event off, whatever has become of leakhunt.
package perf

import (
	"errors"
	"time"
)

var (
	// ErrNotPermitted is wrapped when the kernel refuses the caller.
	ErrNotPermitted = errors.New("the kernel does not permit it")
	// ErrUnsupported is wrapped when the machine or the kernel has no such event.
	ErrUnsupported = errors.New("this machine does not support it")
)

// An Event is what a [Probe] samples.
type Event uint8

const (
	// Write is a write to Spec.Address. It takes one of a thread's four debug registers.
	Write Event = iota
	// Execute is the instruction at Spec.Address being about to run. It takes one too.
	Execute
	// Fault is a page fault in user code.
	Fault
)

// A Spec says what to sample.
type Spec struct {
	Event Event
	// Address and Bytes are those of a Write. An Execute has only the address.
	Address uint64
	Bytes   uint8
	// Period is how many events there are to a sample. Zero stands for one.
	Period uint64
	// StackBytes of the thread's stack come with each sample. It is a multiple of 8.
	StackBytes uint32
	// Credit is how many samples each thread may give before the next [Probe.Renew].
	Credit int
	// BufferBytes is each thread's room for samples: a power of two, of a page or more.
	BufferBytes int
}

// A Time is a reading of the clock that stamps samples.
type Time time.Duration

// A Sample is one hit. It has values from the process, so it is never saved.
type Sample struct {
	Time Time
	// Address is the one that faulted.
	Address uint64
	// Calls starts with the thread's pc, which after a Write is that of the next
	// instruction. The rest are the return addresses that frame pointers lead to.
	Calls []uint64
	// Registers is indexed by DWARF's numbers.
	Registers [16]uint64
	// Stack starts at the stack pointer.
	Stack []byte
}
