package sourcelines

import (
	"go/build"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/analyze"
)

const cartSource = `package cart

var table = make([]byte, 1)

func (s *Session[T]) remember() {
	// a comment
	s.pages = append(s.pages, nil)
	go func() {
		s.last = new(T)
	}()
}

func forget() {
	_ = make([]int, 2)
}
`

const (
	remember     = "example.com/shop/cart.(*Session[...]).remember"
	rememberLine = "s.pages = append(s.pages, nil)"
)

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	file := filepath.Join(dir, filepath.FromSlash(name))
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func annotated(function, file string, line int, roots ...string) string {
	stack := []analyze.Frame{{Function: function, File: file, Line: line, Own: true}}
	NewFinder(roots, 0).Annotate(&analyze.Result{Suspects: []analyze.Suspect{{Sites: []analyze.Site{{Stack: stack}}}}})
	return stack[0].Source
}

func TestPathsFromOtherMachinesAreFoundBySuffix(t *testing.T) {
	root := t.TempDir()
	local := writeFile(t, root, "cart/session.go", strings.ReplaceAll(cartSource, "\n", "\r\n"))
	writeFile(t, root, "session.go", strings.ReplaceAll(cartSource, "pages", "decoys"))
	t.Chdir(root)
	for _, file := range []string{local, "/build/shop/cart/session.go", "example.com/shop/cart/session.go", `C:\work\shop\cart\session.go`} {
		if got := annotated(remember, file, 7); got != rememberLine {
			t.Errorf("%s: got %q", file, got)
		}
	}
}

func TestALineIsShownOnlyInsideItsOwnFunction(t *testing.T) {
	root := t.TempDir()
	writeFile(t, root, "cart/session.go", cartSource)
	for _, test := range []struct {
		function string
		line     int
		want     string
	}{
		{remember + ".func1", 9, "s.last = new(T)"},
		{remember + "-range1", 7, rememberLine},
		{"main.main.(*Session[...]).remember.func2", 9, "s.last = new(T)"},
		{"example.com/shop/cart.(*Session[go.shape.[]example.com/a.B]).remember", 7, rememberLine},
		{"example.com/shop/cart.init", 3, "var table = make([]byte, 1)"},
		{"example.com/shop/cart.forget", 14, "_ = make([]int, 2)"},
		{remember, 14, ""},
		{remember, 3, ""},
		{remember, 6, ""},
		{remember, 12, ""},
		{remember, 999, ""},
		{remember, 0, ""},
		{"example.com/shop/cart.(*Other).remember", 7, ""},
		{"example.com/shop/cart.remember", 7, ""},
		{"main.forget", 14, ""},
	} {
		if got := annotated(test.function, "/src/cart/session.go", test.line, root); got != test.want {
			t.Errorf("%s at line %d: got %q, want %q", test.function, test.line, got, test.want)
		}
	}
}

func TestOnlySourceFilesUnderTheRootAreRead(t *testing.T) {
	dir := t.TempDir()
	root := filepath.Join(dir, "root")
	outside := writeFile(t, dir, "outside/a.c", "private")
	writeFile(t, root, "lib/ok.c", "public")
	writeFile(t, root, "lib/settings.env", "private")
	writeFile(t, root, "lib/folder.c/x", "private")
	if got := annotated("f", "lib/ok.c", 1, root); got != "public" {
		t.Fatalf("got %q", got)
	}
	for link, target := range map[string]string{"lib/out.c": outside, "lib/in.c": "settings.env", "linked": "../outside"} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			t.Skip(err)
		}
	}
	for _, file := range []string{outside, "../outside/a.c", "lib/../../outside/a.c", "lib/settings.env", "lib/folder.c", "lib/out.c", "lib/in.c", "linked/a.c"} {
		if got := annotated("f", file, 1, root); got != "" {
			t.Errorf("%s: got %q", file, got)
		}
	}
}

func TestTheModuleCacheIsSearched(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("GOMODCACHE", cache)
	writeFile(t, cache, "example.com/!shop@v1.2.0/cart/session.go", cartSource)
	for file, want := range map[string]string{
		"/home/ci/go/pkg/mod/example.com/!shop@v1.2.0/cart/session.go": rememberLine,
		"example.com/Shop@v1.2.0/cart/session.go":                      rememberLine,
		"example.com/Shop@v1.3.0/cart/session.go":                      "",
	} {
		if got := annotated(remember, file, 7, t.TempDir()); got != want {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
}

func TestTheStandardLibraryIsSearched(t *testing.T) {
	if _, err := os.Stat(filepath.Join(build.Default.GOROOT, "src", "strings")); err != nil {
		t.Skip(err)
	}
	function := runtime.FuncForPC(reflect.ValueOf(strings.Repeat).Pointer())
	_, line := function.FileLine(function.Entry())
	for _, file := range []string{"/opt/go/src/strings/strings.go", "strings/strings.go"} {
		if got := annotated(function.Name(), file, line, t.TempDir()); !strings.HasPrefix(got, "func Repeat(") {
			t.Errorf("%s: got %q", file, got)
		}
	}
}

func TestALongLineIsCut(t *testing.T) {
	root := t.TempDir()
	writeFile(t, root, "dist/app.js", strings.Repeat("é", 5000))
	if got := annotated("f", "/app/dist/app.js", 1, root); got != strings.Repeat("é", maxLineRunes)+"…" {
		t.Errorf("got %q", got)
	}
}
