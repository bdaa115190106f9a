package gobin

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "gobin-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	os.RemoveAll(buildDir)
	os.Exit(status)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// compile returns testdata/program, linked with one flag.
func compile(t testing.TB, linkFlag string) []byte { return compileFor(t, "amd64", linkFlag) }

func compileFor(t testing.TB, goarch, linkFlag string) []byte {
	t.Helper()
	if testing.Short() {
		t.Skip("starts another program")
	}
	path := filepath.Join(buildDir, goarch+linkFlag)
	if exe, err := os.ReadFile(path); err == nil {
		return exe
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags="+linkFlag, "-o", path, ".")
	cmd.Dir = filepath.Join("testdata", "program")
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+goarch, "CGO_ENABLED=0", "GOFLAGS=")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	exe, err := os.ReadFile(path)
	must(t, err)
	return exe
}

// load reads a program as if it had been loaded and had not yet run.
func load(t testing.TB, exe []byte) (*Binary, *elf.File) {
	t.Helper()
	b, err := Open(bytes.NewReader(exe))
	must(t, err)
	must(t, b.Load(0, func(addr uint64, data []byte) {
		for _, prog := range b.file.Progs {
			if prog.Type == elf.PT_LOAD && addr-prog.Vaddr < prog.Filesz {
				_, _ = prog.ReadAt(data, int64(addr-prog.Vaddr))
			}
		}
	}))
	return b, b.file
}

func index(t testing.TB, b *Binary) *Debug {
	t.Helper()
	d, err := b.Index(t.Context())
	must(t, err)
	return d
}

func symbolsOf(t testing.TB, file *elf.File) map[string]elf.Symbol {
	t.Helper()
	list, err := file.Symbols()
	must(t, err)
	symbols := map[string]elf.Symbol{}
	for _, s := range list {
		symbols[s.Name] = s
	}
	return symbols
}
