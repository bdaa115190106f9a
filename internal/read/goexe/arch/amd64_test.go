package arch

import (
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"
)

const testPC = 0x401000

func inRegister(r Register, bytes uint8) Operand {
	return Operand{Kind: InRegister, Base: r, Index: NoRegister, Bytes: bytes}
}

func inMemory(base Register, offset int64, bytes uint8) Operand {
	return Operand{Kind: InMemory, Base: base, Index: NoRegister, Value: offset, Bytes: bytes}
}

func fromHex(t *testing.T, text string) []byte {
	t.Helper()
	code, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return code
}

func TestInstructionsAreDecodedIntoSharedTerms(t *testing.T) {
	for name, c := range map[string]struct {
		code     string
		op       Op
		dst, src Operand
		writes   RegisterSet
	}{
		"LEAQ -16(PC), AX":  {"488d05f0ffffff", Address, inRegister(rax, 8), inMemory(NoRegister, testPC+7-16, 0), setOf(rax)},
		"MOVQ CX, 24(BX)":   {"48894b18", Move, inMemory(rbx, 24, 8), inRegister(rcx, 8), 0},
		"MOVL -8(R9), SI":   {"418b71f8", Move, inRegister(rsi, 4), inMemory(r9, -8, 4), setOf(rsi)},
		"MOVB $1, DIB":      {"40b701", Move, inRegister(rdi, 1), constant(1), setOf(rdi)},
		"XORL DX, DX":       {"31d2", Move, inRegister(rdx, 4), constant(0), setOf(rdx)},
		"DECQ 8(AX)":        {"48ff4808", Subtract, inMemory(rax, 8, 8), constant(1), 0},
		"XADDQ CX, (AX)":    {"f0480fc108", Add, inMemory(rax, 0, 8), inRegister(rcx, 8), setOf(rcx)},
		"CMPQ BX, $100":     {"4883fb64", Compare, inRegister(rbx, 8), constant(100), 0},
		"TESTQ AX, AX":      {"4885c0", Compare, inRegister(rax, 8), constant(0), 0},
		"DIVQ CX":           {"48f7f1", Other, Operand{}, inRegister(rcx, 8), setOf(rax, rdx)},
		"CALL 16(PC)":       {"e810000000", Call, Operand{}, constant(testPC + 5 + 16), allRegisters},
		"CALL CX":           {"ffd1", Call, Operand{}, inRegister(rcx, 8), allRegisters},
		"MOVUPS X15, 8(AX)": {"440f117808", Move, inMemory(rax, 8, 16), constant(0), 0},
		"XCHGQ CX, (AX)":    {"488708", Exchange, inMemory(rax, 0, 8), inRegister(rcx, 8), setOf(rcx)},
		"NEGQ CX":           {"48f7d9", Negate, inRegister(rcx, 8), Operand{}, setOf(rcx)},
		"JO to itself":      {"70fe", Branch, Operand{}, constant(testPC), 0},
		"RET":               {"c3", Return, Operand{}, Operand{}, setOf(rsp)},
		"a prefix, cut off": {"48", Invalid, Operand{}, Operand{}, allRegisters},
	} {
		code := fromHex(t, c.code)
		want := []Inst{{PC: testPC, Size: uint64(len(code)), Op: c.op, Dst: c.dst, Src: c.src, Writes: c.writes}}
		if got := slices.Collect(amd64{}.Decode(code, testPC)); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestAnyBytesAreDecodedToTheirEnd(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for i := range 50_000 {
		code := make([]byte, 1+i%16)
		_, _ = random.Read(code)
		var size uint64
		for inst := range (amd64{}).Decode(code, testPC) {
			size += inst.Size
		}
		if size != uint64(len(code)) {
			t.Fatalf("%x: decoded %d bytes", code, size)
		}
	}
}

func TestTheQuickScanFindsWhatTheDecoderDoes(t *testing.T) {
	// LEA, loads, stores, XCHG, CMP and MOVUPS, with constants of each size, between other instructions.
	body := "488d0510000000" + "4c8b0df0ffffff" + "4889e5" + "48890d20000000" + "48871d30000000" + "48833d4000000000" +
		"48c7055000000001000000" + "c3" + "440f113d60000000" + "48813d7000000000010000" + "483b0580000000"
	for shift := range 8 { // the scan works on eight bytes at a time
		code := append(slices.Repeat([]byte{0x90}, shift), fromHex(t, body)...)
		refs := slices.Collect(amd64{}.References(code, testPC))
		for inst := range (amd64{}).Decode(code, testPC) {
			for _, operand := range []Operand{inst.Dst, inst.Src} {
				target, fixed := operand.Fixed()
				if !fixed {
					continue
				}
				if len(refs) == 0 || refs[0].Target != target || refs[0].Address != (inst.Op == Address) || refs[0].PC-inst.PC >= inst.Size {
					t.Fatalf("shift %d: the scan has %+v where the decoder has %+v", shift, refs, inst)
				}
				refs = refs[1:]
			}
		}
		if len(refs) > 0 {
			t.Errorf("shift %d: the scan also found %+v", shift, refs)
		}
	}
}

func TestSavedRegistersComeInDWARFOrder(t *testing.T) {
	var saved []byte
	for i := range uint64(27) {
		saved = binary.LittleEndian.AppendUint64(saved, i)
	}
	a, _ := For(elf.ELFCLASS64, elf.EM_X86_64)
	thread, ok := a.Thread(saved)
	if abi := a.ABI(); !ok || thread.PC != 16 || thread.Registers[abi.StackPointer] != 19 || thread.Registers[abi.Arguments[0]] != 10 {
		t.Errorf("thread = %+v, %v", thread, ok)
	}
	if _, ok := a.Thread(saved[:100]); ok {
		t.Error("a cut note was accepted")
	}
}

func TestConditionsAreDecoded(t *testing.T) {
	for name, c := range map[string]struct {
		code      string
		op        Op
		condition Condition
	}{
		"JNE":     {"75fe", Branch, NotEqual},
		"JHI":     {"77fe", Branch, Greater},
		"SETGE":   {"0f9dc1", Set, GreaterOrEqual},
		"CMOVQLT": {"480f4cc1", Select, Less},
	} {
		if got := decodeAMD64(fromHex(t, c.code), testPC); got.Op != c.op || got.Condition != c.condition {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	for c := Equal; c <= GreaterOrEqual; c++ {
		for a := range int64(3) {
			if c.Not().Holds(a, 1) == c.Holds(a, 1) || c.Swapped().Holds(1, a) != c.Holds(a, 1) {
				t.Errorf("condition %d is not turned round rightly for %d and 1", c, a)
			}
		}
	}
}
