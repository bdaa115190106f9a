// Package symbol takes Go's function and type names apart, so that profiles
// and heap graphs call one thing by one name.
package symbol

import (
	"regexp"
	"slices"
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

// importPath matches a path with a slash, or one element with an escaped dot, and the dot after it.
var importPath = regexp.MustCompile(`(?:^|[\s\[\](){}*,;"]|\.\.\.)((?:\w[\w.~%+-]*/)+[\w%~+-]+|[\w-]+%2e[\w%-]+)\.`)

var majorVersion = regexp.MustCompile(`^v[0-9]+$`)

// PackageName returns the name that a package's source most likely gives it. A path's
// last element often has more than that: a version, or words such as "go" that tell
// repositories apart.
func PackageName(path string) string {
	folder, name := "", path
	if i := strings.LastIndexByte(path, '/'); i >= 0 {
		folder, name = path[:i], path[i+1:]
	}
	// No module's path ends in v1, so that is a package's own name.
	if majorVersion.MatchString(name) && name != "v1" && folder != "" {
		return PackageName(folder)
	}
	words := strings.FieldsFunc(unescape(name), func(r rune) bool { return r == '.' || r == '-' })
	for _, word := range slices.Backward(words) {
		if word != "go" && word != "golang" && !majorVersion.MatchString(word) {
			return word
		}
	}
	return name
}

// TrimPaths replaces every import path in a name by its package's name.
func TrimPaths(name string) string {
	// In the name of a JVM's lambda, a slash comes before an address.
	if !strings.ContainsAny(name, "/%") || strings.Contains(name, "$$Lambda") {
		return name
	}
	var short strings.Builder
	from := 0
	for _, match := range importPath.FindAllStringSubmatchIndex(name, -1) {
		short.WriteString(name[from:match[2]] + PackageName(name[match[2]:match[3]]))
		from = match[3]
	}
	return short.String() + name[from:]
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

var moduleVersion = regexp.MustCompile(`(?:/v[0-9]+)?@[^/]*`)

// ShortFile returns a file's name with its folder, which is enough to find it in its module.
func ShortFile(file string) string {
	parts := strings.Split(moduleVersion.ReplaceAllString(strings.ReplaceAll(file, `\`, "/"), ""), "/")
	return strings.TrimLeft(strings.Join(parts[max(0, len(parts)-2):], "/"), "./")
}

// Package returns the package of a function or type.
func Package(name string) string {
	pkg, _ := Split(name)
	return pkg
}

// Local drops a name's package.
func Local(name string) string {
	_, rest := Split(name)
	return rest
}

// ReceiverType returns "http.conn" for "net/http.(*conn).serve". For a closure in a method, or a plain
// function, it returns no type's name.
func ReceiverType(function string) string {
	short := Short(function)
	return strings.NewReplacer("(*", "", ")", "").Replace(short[:max(0, strings.LastIndexByte(short, '.'))])
}

// IsGeneric reports whether a type has type arguments.
func IsGeneric(typeName string) bool { return strings.Contains(Local(typeName), "[") }

// WithoutTypeArguments returns what all instances of a generic type have in common.
func WithoutTypeArguments(typeName string) string {
	base, _, _ := strings.Cut(typeName, "[")
	return base
}
