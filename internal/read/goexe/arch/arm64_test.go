package arch

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"
)

func assemble(words ...uint32) []byte {
	code, _ := binary.Append(nil, binary.LittleEndian, words)
	return code
}

// describe writes steps as in "move r1 [r0+0x8]:8; add r0 0x10". A "!" marks one that sets flags.
func describe(code []byte) string {
	ops := strings.Fields("invalid other move address add subtract negate exchange set select compare call jump branch return")
	conditions := []string{"", "==", "!=", "<", "<=", ">", ">="}
	var steps []string
	for inst := range (arm64{}).Decode(code, testPC) {
		text := ops[inst.Op] + conditions[inst.Condition]
		if !inst.KeepsFlags {
			text += "!"
		}
		for _, o := range []Operand{inst.Dst, inst.Src} {
			switch addr, fixed := o.Fixed(); {
			case o.Kind == InRegister:
				text += fmt.Sprintf(" r%d", o.Base)
			case o.Kind == Constant:
				text += fmt.Sprintf(" %#x", o.Value)
			case o.Kind == Elsewhere:
				text += " ?"
			case fixed:
				text += fmt.Sprintf(" [%#x]:%d", addr, o.Bytes)
			case o.Kind == InMemory && o.Index != NoRegister:
				text += fmt.Sprintf(" [r%d+r%d*%d]:%d", o.Base, o.Index, o.Scale, o.Bytes)
			case o.Kind == InMemory:
				text += fmt.Sprintf(" [r%d%+#x]:%d", o.Base, o.Value, o.Bytes)
			}
		}
		steps = append(steps, text)
	}
	return strings.Join(steps, "; ")
}

func TestARMInstructionsAreDecodedIntoSharedTerms(t *testing.T) {
	for name, c := range map[string]struct {
		code []uint32
		want string
	}{
		"ldr x1, [x0,#8]":           {[]uint32{0xf9400401}, "move r1 [r0+0x8]:8"},
		"str x30, [sp,#-32]!":       {[]uint32{0xf81e0ffe}, "move [r31-0x20]:8 r30; add r31 -0x20"},
		"ldr x2, [x1,x3,lsl #3]":    {[]uint32{0xf8637822}, "move r2 [r1+r3*8]:8"},
		"stp xzr, xzr, [x0],#16":    {[]uint32{0xa8817c1f}, "move [r0+0x0]:8 0x0; move [r0+0x8]:8 0x0; add r0 0x10"},
		"ldp x0, x1, [x0,#8]":       {[]uint32{0xa9408400}, "move r1 [r0+0x10]:8; move r0 [r0+0x8]:8"},
		"stp q0, q1, [x2]":          {[]uint32{0xad000440}, "move [r2+0x0]:16 ?; move [r2+0x10]:16 ?"},
		"ldaddal x1, x2, [x0]":      {[]uint32{0xf8e10002}, "move r18 r1; add [r0+0x0]:8 r18; move r2 r18"},
		"swpal x1, x2, [x0]":        {[]uint32{0xf8e18002}, "move r18 r1; exchange [r0+0x0]:8 r18; move r2 r18"},
		"casal x27, x2, [x0]":       {[]uint32{0xc8fbfc02}, "other [r0+0x0]:8 r2; other r27"},
		"stlxr w27, x2, [x0]":       {[]uint32{0xc81bfc02}, "move [r0+0x0]:8 r2; other r27"},
		"stlr x1, [x0]":             {[]uint32{0xc89ffc01}, "move [r0+0x0]:8 r1"},
		"st1 {v0.16b}, [x0]":        {[]uint32{0x4c007000}, "invalid!"},
		"sub x1, x2, #1":            {[]uint32{0xd1000441}, "address r1 [r2-0x1]:0"},
		"sub x1, x2, x1":            {[]uint32{0xcb010041}, "move r18 r2; subtract r18 r1; move r1 r18"},
		"add x1, x2, x3, lsl #3":    {[]uint32{0x8b030c41}, "move r18 r2; add r18 ?; move r1 r18"},
		"subs x1, x1, #1":           {[]uint32{0xf1000421}, "address r1 [r1-0x1]:0; other! ?"},
		"mov x0, xzr":               {[]uint32{0xaa1f03e0}, "move r0 0x0"},
		"orr x3, xzr, #1":           {[]uint32{0xb24003e3}, "move r3 0x1"},
		"100,000 in two parts":      {[]uint32{0xd290d41b, 0xf2a0003b}, "move r27 0x86a0; move r27 0x186a0"},
		"a constant among the code": {[]uint32{0x1800003b, 0}, "move r27 0x0; other"},
		"mov x0, #-1":               {[]uint32{0x92800000}, "move r0 -0x1"},
		"cmp x1, #1, lsl #12":       {[]uint32{0xf140043f}, "compare r1 0x1000"},
		"cmn x1, #1":                {[]uint32{0xb100043f}, "compare r1 -0x1"},
		"cmp x1, x2; b.ls":          {[]uint32{0xeb02003f, 0x54000049}, "compare r1 r2; branch<= 0x40100c"},
		"cset x0, lt":               {[]uint32{0x9a9fa7e0}, "set< r0"},
		"cbnz x1":                   {[]uint32{0xb5000041}, "branch!= r1 0x401008"},
		"tbnz x1, #63":              {[]uint32{0xb7f80041}, "branch< r1 0x401008"},
		"tbz w1, #2":                {[]uint32{0x36100041}, "branch ? 0x401008"},
		"bl; blr x1; ret":           {[]uint32{0x94000004, 0xd63f0020, 0xd65f03c0}, "call 0x401010; call r1; return"},
		"a global's address":        {[]uint32{0xb0000000, 0x91004000}, "move r0 0x402000; address r0 [0x402010]:0"},
		"a global's word":           {[]uint32{0xb000001b, 0xf9400b61}, "move r27 0x402000; move r1 [0x402010]:8"},
		"a pair far into the frame": {[]uint32{0x911003fb, 0xa9000b61}, "other r27; move [r31+0x400]:8 r1; move [r31+0x408]:8 r2"},
	} {
		if got := describe(assemble(c.code...)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestAnyARMBytesAreDecodedToTheirEndAndNoStoreIsMissed(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for i := range 20_000 {
		code := make([]byte, 1+i%8)
		_, _ = random.Read(code)
		steps := slices.Collect(arm64{}.Decode(code, testPC))
		pc := uint64(testPC)
		for _, step := range steps {
			if step.PC != pc || step.Size == 0 {
				t.Fatalf("%x: the steps are %+v", code, steps)
			}
			pc += step.Size
		}
		if pc != testPC+uint64(len(code)) {
			t.Fatalf("%x: decoded up to %#x", code, pc)
		}
		raw, err := arm64asm.Decode(code)
		isSeen := func(step Inst) bool {
			return step.PC < testPC+armInstBytes && (step.Op == Invalid || step.Dst.Kind == InMemory)
		}
		if err == nil && strings.HasPrefix(raw.Op.String(), "ST") && !slices.ContainsFunc(steps, isSeen) {
			t.Errorf("%v is decoded as %s", raw, describe(code))
		}
	}
}

func TestLoadsAndStoresAreReadAsTheDisassemblerReadsThem(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(1, 1)), 0
	for range 50_000 {
		e := encoding(random.Uint32())
		got, ok := e.transfer()
		if !ok {
			continue
		}
		raw, err := arm64asm.Decode(assemble(uint32(e)))
		memory, isFixed := raw.Args[got.count].(arm64asm.MemImmediate)
		if err != nil || !isFixed || strings.HasPrefix(raw.Op.String(), "PRF") {
			continue
		}
		want := fmt.Sprintf("[%v,#%d]", memory.Base, got.memory.Value)
		switch {
		case got.step == 0 && got.memory.Value == 0:
			continue
		case got.memory.Value == 0:
			want = fmt.Sprintf("[%v],#%d", memory.Base, got.step)
		case got.step != 0:
			want += "!"
		}
		if compared++; memory.String() != want || got.loads != strings.HasPrefix(raw.Op.String(), "LD") {
			t.Fatalf("%v is read as %+v", raw, got)
		}
	}
	if compared < 1000 {
		t.Errorf("only %d were compared", compared)
	}
}

func TestSavedARMRegistersComeInDWARFOrder(t *testing.T) {
	var saved []byte
	for i := range uint64(34) {
		saved = binary.LittleEndian.AppendUint64(saved, i)
	}
	a, _ := For(elf.ELFCLASS64, elf.EM_AARCH64)
	thread, ok := a.Thread(saved)
	if !ok || thread.PC != 32 || thread.SP != 31 || thread.Registers[a.ABI().Link] != 30 {
		t.Errorf("thread = %+v, %v", thread, ok)
	}
	if _, ok := a.Thread(saved[:200]); ok {
		t.Error("a cut note was accepted")
	}
}
