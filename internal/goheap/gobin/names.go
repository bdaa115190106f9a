package gobin

import "strings"

// ShortName cuts every import path in the name of a type, function or variable
// down to its last element.
func ShortName(name string) string {
	if !strings.ContainsAny(name, "/%") {
		return name
	}
	short := make([]byte, 0, len(name))
	start := 0 // where the current word starts in short
	for i := range len(name) {
		c := name[i]
		if c == '/' {
			short = short[:start]
			continue
		}
		short = append(short, c)
		if strings.IndexByte("[](){}*,; \"", c) >= 0 || string(short[start:]) == "..." {
			start = len(short)
		}
	}
	return unescape(string(short))
}

// unescape undoes the linker's escape of dots in a path's last element.
func unescape(name string) string { return strings.ReplaceAll(name, "%2e", ".") }

// SplitName returns the import path in a symbol's full name, and what follows it.
func SplitName(name string) (pkg, rest string) {
	head, _, _ := strings.Cut(name, "[")
	slash := strings.LastIndexByte(head, '/') + 1
	dot := strings.IndexByte(head[slash:], '.')
	if dot < 0 {
		return "", name
	}
	return unescape(name[:slash+dot]), name[slash+dot+1:]
}

// A Method is a function's name taken apart.
type Method struct {
	Package, Receiver, Name string
	// Pointer is set for a pointer receiver, and Value for the wrapper of a
	// method value. Receiver has no type arguments.
	Pointer, Value bool
}

// ParseMethod reports whether a full function name could be a method's.
func ParseMethod(function string) (Method, bool) {
	var m Method
	m.Package, function = SplitName(function)
	function, m.Value = strings.CutSuffix(function, "-fm")
	if open, end := strings.IndexByte(function, '['), strings.LastIndexByte(function, ']'); open >= 0 && end > open {
		function = function[:open] + function[end+1:]
	}
	m.Receiver, m.Name, _ = strings.Cut(function, ".")
	m.Receiver, m.Pointer = strings.CutPrefix(strings.TrimSuffix(m.Receiver, ")"), "(*")
	closure := strings.HasPrefix(m.Name, "func") && strings.Trim(m.Name[len("func"):], "0123456789") == ""
	return m, m.Package != "" && m.Name != "" && !closure && !strings.ContainsAny(m.Name, ".-")
}

// InRuntime reports whether a function or variable belongs to the runtime.
func InRuntime(name string) bool {
	return strings.HasPrefix(name, "runtime.") || strings.HasPrefix(name, "internal/runtime/") ||
		strings.HasPrefix(name, "runtime/internal/")
}
