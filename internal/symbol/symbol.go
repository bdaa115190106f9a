// Package symbol takes Go's function and type names apart, so that profiles
// and heap graphs call one thing by one name.
package symbol

import (
	"regexp"
	"strings"
)

// Split parts "net/http.(*conn).serve" into "net/http" and "(*conn).serve".
func Split(name string) (pkg, rest string) {
	head, _, _ := strings.Cut(name, "[")
	slash := strings.LastIndexByte(head, '/') + 1
	dot := strings.IndexByte(head[slash:], '.')
	if dot < 0 {
		return "", name
	}
	return unescape(name[:slash+dot]), name[slash+dot+1:]
}

// unescape undoes the linker's escape of dots in a path's last element.
func unescape(name string) string { return strings.ReplaceAll(name, "%2e", ".") }

var majorVersion = regexp.MustCompile(`/v[0-9]+\.`)

// TrimPaths cuts every import path in a name down to its last element, not
// counting a major version.
func TrimPaths(name string) string {
	// In the name of a JVM's lambda, a slash comes before an address.
	if !strings.ContainsAny(name, "/%") || strings.Contains(name, "$$Lambda") {
		return name
	}
	if strings.Contains(name, "/v") {
		name = majorVersion.ReplaceAllStringFunc(name, func(version string) string {
			if version == "/v1." { // a package's own name: no module ends in it
				return version
			}
			return "."
		})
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

// Short is TrimPaths and WithoutShapes.
func Short(name string) string { return WithoutShapes(TrimPaths(name)) }

// WithoutShapes writes the compiler's stand-ins for type arguments as "[...]", as
// stack traces do.
func WithoutShapes(name string) string {
	for {
		open := strings.Index(name, "[go.shape.")
		if open < 0 {
			return name
		}
		end := open + 1
		for depth := 1; end < len(name) && depth > 0; end++ {
			switch name[end] {
			case '[':
				depth++
			case ']':
				depth--
			}
		}
		name = name[:open] + "[...]" + name[end:]
	}
}

// Launches reports whether a function only starts a goroutine for a func that
// it was given. All kinds of goroutine begin there, so it names none of them.
func Launches(function string) bool {
	for _, prefix := range []string{
		"runtime.corostart", "iter.Pull", "sync.(*WaitGroup).Go", "golang.org/x/sync/errgroup.(*Group).",
	} {
		if strings.HasPrefix(function, prefix) {
			return true
		}
	}
	return false
}
