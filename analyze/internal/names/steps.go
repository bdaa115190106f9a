package names

import (
	"go/token"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Language has what differs between the runtimes that are read.
type Language struct {
	// Threads and Slice are its words for those things.
	Threads, Slice string
	// Managed is set for the JVM. Its dumps show no interfaces or methods, no class of its standard
	// library is reported as a holder if a field above can be, and its runtime's roots lead to
	// objects of all sorts.
	Managed bool
}

// LanguageOf returns the target's language.
func LanguageOf(target snapshot.Target) Language {
	if strings.HasPrefix(target.Runtime, snapshot.RuntimeJVM) {
		return Language{Threads: "threads", Slice: "list", Managed: true}
	}
	return Language{Threads: "goroutines", Slice: "slice"}
}

// A Root is what a path starts from, where the runtime keeps it.
type Root int

// The roots.
const (
	NoRuntimeRoot Root = iota
	Timers
	Finalizers  // and cleanups
	Bookkeeping // nothing there is the user's to change
	Collectable // the collector may free it
	Unseen      // something holds it, and the dump does not show what
)

// RootOf says which of the runtime's roots a step is. A capture stores only the root's name, so
// these must match the names that the heap readers write.
func RootOf(s snapshot.Step) Root {
	switch {
	case s.Kind == snapshot.StepWeak:
		return Collectable
	case s.Kind != snapshot.StepRuntime:
		return NoRuntimeRoot
	}
	return map[string]Root{
		"runtime timers": Timers, "finalizers": Finalizers, "cleanups": Finalizers, "runtime": Bookkeeping,
		"references that the dump leaves out": Unseen,
	}[s.Name]
}

// IsStandIn reports whether a step's name is a stand-in: one that the reader made up, such as
// "field+8", because the real name was stripped from the executable. A capture stores no other sign
// of that.
func IsStandIn(s snapshot.Step) bool {
	return s.Kind != snapshot.StepRuntime && strings.Contains(s.Name, " ") || strings.HasPrefix(s.Name, "field+")
}

// IsUnnamedStruct reports whether a type is a struct that was declared in place.
func IsUnnamedStruct(typeName string) bool { return typeName == "struct" }

// IsLock reports whether a type is a lock, a condition or an atomic value.
func IsLock(typeName string) bool {
	return strings.HasPrefix(typeName, "sync.") || strings.HasPrefix(typeName, "atomic.")
}

// IsCondition reports whether a type lets goroutines sleep until there is work.
func IsCondition(typeName string) bool { return typeName == "sync.Cond" }

// IsSignal reports whether a channel of this element carries no data.
func IsSignal(element string) bool { return element == "struct {}" }

// IsDeferredCall reports whether a closure is one that a defer statement made.
func IsDeferredCall(typeName string) bool { return strings.Contains(typeName, ".deferwrap") }

// IsContext reports whether a type or function is package context's.
func IsContext(name string) bool { return Package(name) == "context" }

// Carried returns the element of a channel type.
func Carried(channelType string) string {
	_, element, _ := strings.Cut(channelType, " ")
	return strings.TrimLeft(element, "*")
}

// Local drops a name's package.
func Local(name string) string {
	_, rest := symbol.Split(name)
	return rest
}

// IsGeneric reports whether a type has type arguments.
func IsGeneric(typeName string) bool { return strings.Contains(Local(typeName), "[") }

// SameGeneric reports whether two names are of one generic type, of which one
// leaves the arguments open, as "T[...]".
func SameGeneric(a, b string) bool {
	baseA, argsA, _ := strings.Cut(a, "[")
	baseB, argsB, _ := strings.Cut(b, "[")
	return baseA == baseB && (argsA == "...]" || argsB == "...]")
}

// IsContainer reports whether a type is named as a general-purpose container.
func IsContainer(typeName string) bool {
	name := Local(typeName)
	return containerNouns.Ends(name) || linkNouns.Ends(name) || IsGeneric(typeName) && containerNouns.In(name)
}

// IsLink reports whether a type is named as a node of a list or tree.
func IsLink(typeName string) bool { return linkNouns.In(Local(typeName)) }

// IsCancelFunc reports whether a func type is one that cancels a context.
func IsCancelFunc(typeName string) bool { return strings.HasPrefix(typeName, "context.Cancel") }

// IsNamedType reports whether a type was declared in a package, unlike a slice or map of one.
func IsNamedType(typeName string) bool { return token.IsIdentifier(Package(typeName)) }

// IsBuffer reports whether a type is named as a buffer, which is seldom for general use.
func IsBuffer(typeName string) bool { return bufferNouns.Ends(Local(typeName)) }

// Library returns the start of a JVM package, which one maker's packages share: "org.h2".
func Library(pkg string) string {
	parts := strings.SplitN(pkg, ".", 3)
	return strings.Join(parts[:min(len(parts), 2)], ".")
}

// OwnLibrary returns the [Library] of a JVM's main class, which is the target's Program.
func OwnLibrary(target snapshot.Target) string {
	return Library(target.Program[:max(0, strings.LastIndexByte(target.Program, '.'))])
}

// HolderPackage returns the short package name in a holder's name. A stand-in (see
// [IsStandIn]) is a phrase, and only its last word can have one.
func HolderPackage(holder string) string {
	return Package(holder[strings.LastIndexByte(holder, ' ')+1:])
}

// IsJDKClass reports whether a class comes with Java, as arrays of primitives do.
func IsJDKClass(class string) bool { return IsStandard(class) || primitiveArrays[class] }

var primitiveArrays = map[string]bool{
	"byte[]": true, "char[]": true, "short[]": true, "int[]": true, "long[]": true, "float[]": true, "double[]": true, "boolean[]": true,
}

// CountsBytes reports whether a metric's name says that its unit is bytes.
func CountsBytes(metric string) bool { return strings.Contains(strings.ToLower(metric), "bytes") }
