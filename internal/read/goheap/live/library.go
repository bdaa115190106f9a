package live

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// A goCode is the file that has a process's Go runtime.
type goCode struct {
	file io.ReaderAt
	// library has its mappings, or none if it is the executable.
	library []addrspace.Range
}

// findGoCode returns the executable, unless that is in another language and has
// loaded a library that was built with -buildmode=c-shared.
func findGoCode(process *proc.Process) (goCode, error) {
	exe, err := process.Executable()
	if err != nil || gobin.IsGo(exe) {
		return goCode{file: exe}, err
	}
	libraries, err := process.Libraries()
	if err != nil {
		return goCode{}, err
	}
	var found goCode
	var names []string
	for _, library := range libraries {
		file, err := library.Open()
		if err != nil {
			continue // one that we may not read must not hide another
		}
		if !gobin.IsGo(file) {
			_ = file.Close() // it was only read
			continue
		}
		// The file closes when the image is collected.
		found, names = goCode{file, library.Ranges}, append(names, path.Base(library.Path))
	}
	switch len(names) {
	case 0:
		return goCode{}, fmt.Errorf("%w: it is not a Go program, and no Go library was found in it", gobin.ErrUnsupported)
	case 1:
		return found, nil
	default:
		return goCode{}, fmt.Errorf("%w: it has loaded several Go libraries (%s), each with a heap of its own",
			gobin.ErrUnsupported, strings.Join(names, ", "))
	}
}

// mark makes the library's mappings those of the program.
func (c goCode) mark(mappings []addrspace.Mapping) {
	if c.library == nil {
		return
	}
	for i, m := range mappings {
		mappings[i].Program = slices.ContainsFunc(c.library, func(r addrspace.Range) bool { return r.Contains(m.Start) })
	}
}
