package arch

// An Op is what an instruction does, in terms that every processor shares.
type Op uint8

const (
	// Invalid is bytes that could not be decoded. What follows them may be misread.
	Invalid Op = iota
	// Other is none of the below. If it has a Dst, it may write that.
	Other
	// Move copies Src to Dst, perhaps widening it.
	Move
	// Address puts the address of the memory Src into Dst.
	Address
	// Add adds Src to Dst. If it also writes Src, that gets what Dst was.
	Add
	// Subtract takes Src from Dst.
	Subtract
	// Negate changes the sign of Dst.
	Negate
	// Exchange swaps Dst and Src.
	Exchange
	// Set makes Dst one if the Condition holds, and else zero.
	Set
	// Select copies Src to Dst if the Condition holds.
	Select
	// Compare compares Dst with Src, and writes neither.
	Compare
	// Call calls Src: a Constant, or else wherever the register or memory points.
	Call
	// Jump goes to Src, as Call does.
	Jump
	// Branch goes to Src if the Condition holds, and else on to the next instruction. If it
	// has a Dst, it compares that with zero by itself: only the lowest bit, if it is one byte.
	Branch
	// Return leaves the function.
	Return
)

// A Condition is the relation of the last comparison's Dst to its Src. Signed
// and unsigned are not told apart.
type Condition uint8

// The conditions. Those that say nothing of order are Unordered.
const (
	Unordered Condition = iota
	Equal
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
)

// Not returns the condition that holds when c does not.
func (c Condition) Not() Condition {
	return [...]Condition{Unordered, NotEqual, Equal, GreaterOrEqual, Greater, LessOrEqual, Less}[c]
}

// Swapped returns the same condition, with the operands the other way round.
func (c Condition) Swapped() Condition {
	return [...]Condition{Unordered, Equal, NotEqual, Greater, GreaterOrEqual, Less, LessOrEqual}[c]
}

// Holds reports whether "a c b" is true, as in a < b for Less.
func (c Condition) Holds(a, b int64) bool {
	return [...]bool{false, a == b, a != b, a < b, a <= b, a > b, a >= b}[c]
}

// An Inst is one instruction, or one step of an instruction that does several things.
// The steps share out its bytes, so each has a PC of its own.
type Inst struct {
	PC, Size uint64
	Op       Op
	// Condition is that of a Branch, Set or Select.
	Condition Condition
	// KeepsFlags is set if the last comparison is sure to hold on, even past arithmetic.
	KeepsFlags bool
	Dst, Src   Operand
	// Writes has every register that may change, named in Dst or not. A Call may change all.
	Writes RegisterSet
}

// Target returns where a Call, Jump or Branch goes, if the instruction itself says.
func (i Inst) Target() (uint64, bool) {
	goes := i.Op == Call || i.Op == Jump || i.Op == Branch
	return uint64(i.Src.Value), goes && i.Src.Kind == Constant
}

// An OperandKind says where an operand's value is.
type OperandKind uint8

const (
	// None is a missing operand.
	None OperandKind = iota
	// InRegister is the general-purpose register Base.
	InRegister
	// InMemory is at Base + Index*Scale + Value. Either register may be NoRegister.
	InMemory
	// Constant is Value itself.
	Constant
	// Elsewhere is a vector register, thread-local memory or the like.
	Elsewhere
)

// An Operand is what an instruction reads or writes.
type Operand struct {
	Kind        OperandKind
	Base, Index Register
	Scale       uint8
	// Bytes is how much of a register or of memory is used, or zero if that is not known.
	Bytes uint8
	Value int64
}

// Fixed returns the address of memory that no register helps to find: a global,
// a type descriptor or a function.
func (o Operand) Fixed() (uint64, bool) {
	return uint64(o.Value), o.Kind == InMemory && o.Base == NoRegister && o.Index == NoRegister
}
