package symbol

import "strings"

// The first path elements of Go's standard library.
var standardRoots = NewVocabulary(`archive bufio bytes cmp compress container context crypto database debug embed
	encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path
	plugin reflect regexp runtime slices sort strconv strings sync syscall testing text time unicode unique
	vendor weak`)

// Those of the JDK's packages. Many of a JVM's libraries start with "io" or "net".
var jvmRoots = NewVocabulary("java javax jdk sun kotlin kotlinx")

// IsStandard reports whether a package comes with the language.
func IsStandard(pkg string) bool {
	root, _, _ := strings.Cut(pkg, "/")
	if first, _, dotted := strings.Cut(root, "."); dotted {
		return root == pkg && jvmRoots[first]
	}
	return standardRoots[root] || jvmRoots[pkg]
}

// InRuntime reports whether a function, variable or type belongs to Go's runtime.
func InRuntime(name string) bool {
	return strings.HasPrefix(name, "runtime.") || strings.HasPrefix(name, "internal/runtime/") ||
		strings.HasPrefix(name, "runtime/internal/") // before Go 1.24
}
