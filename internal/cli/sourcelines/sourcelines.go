// Package sourcelines reads the lines of source that a result points at.
//
// File names come from profiles, which anyone may have written. So it reads only
// regular source files, and only under the folders that it is given and Go's own.
package sourcelines

import (
	"fmt"
	"go/build"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/memo"
)

// maxFileBytes is above the largest generated files of well-known modules.
const maxFileBytes = 16 << 20

var extensions = []string{".go", ".java", ".kt", ".scala", ".c", ".cc", ".cpp", ".h", ".hpp", ".rs", ".js", ".mjs", ".ts", ".cs"}

// Annotate fills in Source for each stack's Own and Key frames whose file it finds. A frame
// whose file is missing, or is plainly another version, is left as it is.
func (f Finder) Annotate(r *analyze.Result) {
	lines := map[analyze.Frame]string{}
	annotate := func(stack []analyze.Frame) {
		for i, frame := range stack {
			if (frame.Own || frame.Key) && frame.Source == "" {
				stack[i].Source = memo.Get(lines, frame, func() string { return lineOf(f.read(frame), frame) })
			}
		}
	}
	var sites []analyze.Site
	for _, spike := range r.Spikes {
		sites = append(sites, spike.Sites...)
	}
	for _, suspect := range r.Suspects {
		sites = append(sites, suspect.Sites...)
		for _, activity := range slices.Concat(suspect.AddedBy, suspect.RemovedBy) {
			annotate(activity.Stack)
		}
	}
	for _, site := range sites {
		annotate(site.Stack)
	}
}

// A Finder maps the paths of the machine that built a program to this one's.
type Finder struct {
	roots           []string
	goroot, modules string
}

// NewFinder looks under the roots, GOROOT and the module cache. With no roots it uses the
// current directory and, unless pid is zero, the files that this local process sees itself.
func NewFinder(roots []string, pid int) Finder {
	if len(roots) == 0 {
		if roots = []string{"."}; pid != 0 {
			roots = append(roots, fmt.Sprintf("/proc/%d/root", pid))
		}
	}
	modules := os.Getenv("GOMODCACHE")
	if paths := filepath.SplitList(build.Default.GOPATH); modules == "" && len(paths) > 0 {
		modules = filepath.Join(paths[0], "pkg", "mod")
	}
	return Finder{roots: roots, goroot: build.Default.GOROOT, modules: modules}
}

// A candidate is a file's possible place, as a slashed path within a folder.
type candidate struct{ root, name string }

// read returns the frame's file, or nil.
func (f Finder) read(frame analyze.Frame) []byte {
	file := path.Clean(strings.ReplaceAll(frame.File, `\`, "/"))
	if frame.Line <= 0 || !slices.Contains(extensions, path.Ext(file)) {
		return nil
	}
	// Only the best match counts. If it is another version of the file, a worse match would be a
	// different file altogether.
	for _, c := range f.candidates(file) {
		if content, ok := c.read(); ok {
			return content
		}
	}
	return nil
}

// candidates lists where a file may be, longest shared suffix first.
func (f Finder) candidates(file string) []candidate {
	var found []candidate
	if _, rest, ok := strings.Cut(file, "/pkg/mod/"); ok {
		found = append(found, candidate{f.modules, rest})
	}
	elements := strings.Split(strings.TrimPrefix(file, "/"), "/")
	for i := range elements {
		suffix := path.Join(elements[i:]...)
		// Go's folders hold files of every name, so they need more than a suffix.
		if strings.Contains(suffix, "@") {
			found = append(found, candidate{f.modules, suffix}, candidate{f.modules, escapeModule(suffix)})
		}
		if f.goroot != "" && (i == 0 || elements[i-1] == "src") {
			found = append(found, candidate{f.goroot, "src/" + suffix})
		}
		// Other languages' files cannot be checked, so a bare name is too little.
		if i > 0 && i == len(elements)-1 && path.Ext(file) != ".go" {
			continue
		}
		for _, root := range f.roots {
			found = append(found, candidate{root, suffix})
		}
	}
	return found
}

// escapeModule spells a -trimpath name as the module cache does: "!b" for "B".
func escapeModule(file string) string {
	module, rest, _ := strings.Cut(file, "@")
	return strings.ToLower(capital.ReplaceAllString(module, "!$0")) + "@" + rest
}

var capital = regexp.MustCompile(`[A-Z]`)

func (c candidate) read() (content []byte, ok bool) {
	// A Root refuses ".." and links that lead out of it.
	root, err := os.OpenRoot(c.root)
	if err != nil {
		return nil, false
	}
	defer root.Close()
	// A link could give a source file's name to any file, and a FIFO would block.
	info, err := root.Lstat(c.name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil, false
	}
	file, err := root.Open(c.name)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	content, err = io.ReadAll(io.LimitReader(file, maxFileBytes))
	return content, err == nil
}
