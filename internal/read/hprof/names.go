package hprof

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
)

// javaName turns "[Ljava/util/Map$Entry;" into "java.util.Map$Entry[]".
func javaName(internal string) string {
	name := strings.TrimLeft(internal, "[")
	dimensions := len(internal) - len(name)
	if dimensions > 0 {
		for _, p := range primitives[typeBoolean:] {
			if name == string(p.code) {
				return p.name + strings.Repeat("[]", dimensions)
			}
		}
		name = strings.TrimSuffix(strings.TrimPrefix(name, "L"), ";")
	}
	// A hidden class ends in its address, after "/" or "+". Only a lambda without
	// a number needs any of that, to differ from the others in its class.
	if i := strings.LastIndexAny(name, "/+"); i > 0 && i+1 < len(name) && name[i+1] >= '0' && name[i+1] <= '9' {
		suffix := name[max(i+1, len(name)-6):]
		if name = name[:i]; strings.HasSuffix(name, "$$Lambda") {
			name += "$" + suffix
		}
	}
	if name == "" {
		name = "unnamed class"
	}
	return strings.ReplaceAll(name, "/", ".") + strings.Repeat("[]", dimensions)
}

func packageOf(name string) string { return name[:max(0, strings.LastIndexByte(name, '.'))] }

// shortName keeps the last element of the package.
func shortName(name string) string { return name[strings.LastIndexByte(packageOf(name), '.')+1:] }

// isLibrary reports whether a class comes with the JDK or with a language.
func isLibrary(name string) bool {
	switch first, rest, _ := strings.Cut(name, "."); first {
	case "java", "javax", "jdk", "sun", "kotlin", "kotlinx", "scala":
		return true
	default:
		return first == "com" && strings.HasPrefix(rest, "sun.") || strings.HasSuffix(name, "[]")
	}
}

// captureName recognises the field in which a compiler keeps a captured
// variable. A lambda's captures have only numbers.
func captureName(field string) (name string, ok bool) {
	switch prefix, rest, found := strings.Cut(field, "$"); {
	case !found:
		return "", false
	case prefix == "arg", prefix == "this":
		return field, true
	case prefix == "val", prefix == "":
		return rest, true
	default:
		return "", false
	}
}

// says reports whether one of the words of an identifier is in the list.
func says(identifier string, list []string) bool {
	return slices.ContainsFunc(symbol.Words(identifier), func(word string) bool { return slices.Contains(list, word) })
}
