package flow

import (
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
)

// A Routine is a function of the runtime that the compiler calls to do its work.
type Routine uint8

// The routines, with the arguments that matter.
const (
	// Ordinary is any function outside the runtime.
	Ordinary Routine = iota
	// Harmless is one of the runtime's that changes no collection.
	Harmless
	New      // type
	Allocate // size, type
	MakeMap
	MakeChannel
	MakeSlice  // element type
	MapAccess  // type, map; returns a pointer to the element
	MapAssign  // type, map; returns a pointer to the element
	MapDelete  // type, map
	MapClear   // type, map
	MapIterate // type, map, iterator
	GrowSlice  // data, new length, capacity, count, element type
	Concatenate
	Send       // channel
	Receive    // channel
	TryReceive // element, channel
	Select     // cases, order, pcs, sends, receives
	Overwrite  // type, destination
	Zero       // destination, bytes
	moveSlice
	writeBarrier
	keepsRegisters
	neverReturns
)

// routines goes by the start of a name, since most have variants. The first that fits counts.
var routines = []struct {
	prefix  string
	routine Routine
}{
	{"newobject", New}, {"mallocgc", Allocate}, {"makemap", MakeMap}, {"makechan", MakeChannel},
	{"makeslice", MakeSlice},
	{"mapaccess", MapAccess}, {"mapassign", MapAssign}, {"mapdelete", MapDelete}, {"mapclear", MapClear},
	{"mapIterStart", MapIterate}, {"mapiterinit", MapIterate},
	{"growslice", GrowSlice}, {"moveSlice", moveSlice}, {"concatstring", Concatenate},
	{"chansend", Send}, {"selectnbsend", Send}, {"chanrecv", Receive}, {"selectnbrecv", TryReceive}, {"selectgo", Select},
	{"wbZero", Overwrite}, {"wbMove", Overwrite}, {"typedmemmove", Overwrite}, {"typedmemclr", Overwrite},
	{"memclrHasPointers", Zero},
	{"gcWriteBarrier", writeBarrier}, {"duff", keepsRegisters},
	{"morestack", neverReturns}, {"panic", neverReturns}, {"goPanic", neverReturns}, {"gopanic", neverReturns},
}

func routineOf(name string) Routine {
	if !symbol.InRuntime(name) && !strings.HasPrefix(name, "gcWriteBarrier") {
		return Ordinary
	}
	name = strings.TrimPrefix(name, "runtime.")
	for _, r := range routines {
		if strings.HasPrefix(name, r.prefix) {
			return r.routine
		}
	}
	return Harmless
}
