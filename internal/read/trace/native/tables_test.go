package native

import "testing"

func FuzzDamagedTablesNeverPanic(f *testing.F) {
	// One function at 0x100, of 0x20 bytes, that pushes its frame pointer.
	index := []byte{1, 0x1b, 3, 0x3b, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0x16, 0x10, 0, 0}
	records := []byte{
		18, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x03, opFrame, 7, 8, opOffset | 16, 1,
		18, 0, 0, 0, 26, 0, 0, 0, 0, 1, 0, 0, 0x20, 0, 0, 0, 0, opAdvance | 1, opFrameOffset, 16, opOffset | 6, 2,
	}
	tablesOf := func(index, records []byte) tables { return tables{memory{0, index}, memory{0x1000, records}} }
	for pc, want := range map[uint64]rule{
		0xff: {}, 0x100: {base: stackPointer, offset: 8}, 0x101: {base: stackPointer, offset: 16, savedBP: -16}, 0x120: {},
	} {
		if got, _ := tablesOf(index, records).ruleAt(pc); got != want {
			f.Errorf("the rule at %#x is %+v, want %+v", pc, got, want)
		}
	}
	for cut := range records {
		f.Add(index, records[:cut], uint64(0x101))
	}
	f.Fuzz(func(t *testing.T, index, records []byte, pc uint64) {
		r, _ := tablesOf(index, records).ruleAt(pc)
		if caller, ok := r.caller(frame{sp: 8, bp: 16}, memory{8, records}); ok && caller.sp <= 8 {
			t.Errorf("the stack pointer fell to %d, so a stack might never end", caller.sp)
		}
	})
}
