package names

import (
	"go/token"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Language has the words and the abilities that differ between the runtimes that are read.
type Language struct {
	// Name, Threads and Slice are its words for those things.
	Name, Threads, Slice string
	// Nameless explains a variable without a name, if a build could have given it one.
	Nameless string
	// HasCode is set if the code that changes a collection can be read.
	HasCode bool
	// Managed is set for the JVM, which manages classes and compiled code beside its heap.
	Managed bool
}

// LanguageOf returns the target's language.
func LanguageOf(target snapshot.Target) Language {
	if target.IsJVM() {
		return Language{Name: "Java", Threads: "threads", Slice: "list", Managed: true}
	}
	return Language{
		Name: "Go", Threads: "goroutines", Slice: "slice", HasCode: true,
		Nameless: "the variable's name was stripped; a build without -ldflags=-s or -w has it",
	}
}

// IsTimer reports whether a type is one of the clock's.
func IsTimer(typeName string) bool {
	return symbol.Package(typeName) == "time" || strings.HasPrefix(typeName, "runtime.time")
}

// IsLock reports whether a type is a lock, a condition or an atomic value.
func IsLock(typeName string) bool {
	return strings.HasPrefix(typeName, "sync.") || strings.HasPrefix(typeName, "atomic.")
}

// IsCondition reports whether a type lets goroutines sleep until there is work.
func IsCondition(typeName string) bool { return typeName == "sync.Cond" }

// IsSignal reports whether a channel of this element carries no data.
func IsSignal(element string) bool { return element == "struct {}" }

// DeferredFunc is the field in which the runtime's record of a deferred call has the func to call.
var DeferredFunc = snapshot.Step{Kind: snapshot.StepField, Owner: "runtime._defer", Name: "fn"}

// IsContext reports whether a type or function is package context's.
func IsContext(name string) bool { return symbol.Package(name) == "context" }

// Carried returns the element of a channel type.
func Carried(channelType string) string {
	_, element, _ := strings.Cut(channelType, " ")
	return strings.TrimLeft(element, "*")
}

// IsCancelFunc reports whether a func type is one that cancels a context.
func IsCancelFunc(typeName string) bool { return strings.HasPrefix(typeName, "context.Cancel") }

// IsNamedType reports whether a type was declared in a package, unlike a slice or map of one.
func IsNamedType(typeName string) bool { return token.IsIdentifier(symbol.Package(typeName)) }

// HolderPackage returns the short package name in a holder's name. A stand-in for a stripped
// name is a phrase, and only its last word can have one.
func HolderPackage(holder string) string {
	return symbol.Package(holder[strings.LastIndexByte(holder, ' ')+1:])
}

// IsJDKClass reports whether a class comes with Java, as arrays of primitives do.
func IsJDKClass(class string) bool { return symbol.IsStandard(class) || primitiveArrays[class] }

var primitiveArrays = map[string]bool{
	"byte[]": true, "char[]": true, "short[]": true, "int[]": true, "long[]": true, "float[]": true, "double[]": true, "boolean[]": true,
}

// CountsBytes reports whether a metric's name says that its unit is bytes.
func CountsBytes(metric string) bool { return strings.Contains(strings.ToLower(metric), "bytes") }
