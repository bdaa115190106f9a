package gobin

import (
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
)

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
	m.Package, function = symbol.Split(function)
	function, m.Value = strings.CutSuffix(function, "-fm")
	if open, end := strings.IndexByte(function, '['), strings.LastIndexByte(function, ']'); open >= 0 && end > open {
		function = function[:open] + function[end+1:]
	}
	m.Receiver, m.Name, _ = strings.Cut(function, ".")
	m.Receiver, m.Pointer = strings.CutPrefix(strings.TrimSuffix(m.Receiver, ")"), "(*")
	closure := strings.HasPrefix(m.Name, "func") && strings.Trim(m.Name[len("func"):], "0123456789") == ""
	return m, m.Package != "" && m.Name != "" && !closure && !strings.ContainsAny(m.Name, ".-")
}
