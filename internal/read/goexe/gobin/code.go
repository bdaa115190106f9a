package gobin

import (
	"iter"
	"maps"
	"slices"

	"github.com/leakhunt/leakhunt/internal/read/goexe/arch"
)

// Instructions decodes the function. It yields nothing if f is not valid.
func (f Func) Instructions() iter.Seq[arch.Inst] {
	if !f.Valid() {
		return func(func(arch.Inst) bool) {}
	}
	return f.binary.Arch.Decode(f.binary.Bytes(f.Start, f.Size()), f.Start)
}

// GlobalsUsedBy returns the addresses of the globals of which a function takes
// the address, or uses a whole word.
func (b *Binary) GlobalsUsedBy(function string) []uint64 {
	var addrs []uint64
	for inst := range b.FuncNamed(function).Instructions() {
		for _, operand := range []arch.Operand{inst.Dst, inst.Src} {
			addr, fixed := operand.Fixed()
			whole := inst.Op == arch.Address || operand.Bytes >= WordSize
			if fixed && whole && b.IsGlobal(addr) && !slices.Contains(addrs, addr) {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs
}

// GlobalReceiver returns the global on which caller calls method, or zero.
func (b *Binary) GlobalReceiver(caller, method string) uint64 {
	callee := b.FuncNamed(method)
	if !callee.Valid() {
		return 0
	}
	addr := firstArgument(b.FuncNamed(caller).Instructions(), callee.Start, b.Arch.ABI())
	if !b.IsGlobal(addr) {
		return 0
	}
	return addr
}

// firstArgument returns the fixed address that code passes first to callee, or
// zero. It follows registers through straight code only.
func firstArgument(code iter.Seq[arch.Inst], callee uint64, abi arch.ABI) uint64 {
	addrs := map[arch.Register]uint64{}
	for inst := range code {
		if target, ok := inst.Target(); ok && target == callee && addrs[abi.Arguments[0]] != 0 {
			return addrs[abi.Arguments[0]]
		}
		var result uint64
		if addr, fixed := inst.Src.Fixed(); fixed && inst.Op == arch.Address {
			result = addr
		} else if inst.Op == arch.Move && inst.Src.Kind == arch.InRegister && inst.Src.Bytes == WordSize {
			result = addrs[inst.Src.Base]
		}
		ends := inst.Op == arch.Jump || inst.Op == arch.Return
		maps.DeleteFunc(addrs, func(r arch.Register, _ uint64) bool { return ends || inst.Writes.Has(r) })
		if result != 0 && inst.Dst.Kind == arch.InRegister {
			addrs[inst.Dst.Base] = result
		}
	}
	return 0
}

// IsGlobal reports whether addr is that of a global variable.
func (b *Binary) IsGlobal(addr uint64) bool {
	return b.Data.Contains(addr) || b.BSS.Contains(addr) || b.PlainData.Contains(addr) || b.PlainBSS.Contains(addr)
}
