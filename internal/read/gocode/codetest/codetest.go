// Package codetest compiles the programs whose machine code the tests of gocode read.
package codetest

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
)

// ForEachProcessor builds the program in dir for amd64 and for arm64, and tests each
// as if it had been loaded and had not yet run.
func ForEachProcessor(t *testing.T, dir string, test func(*testing.T, *gobin.Binary)) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	for _, goarch := range []string{"amd64", "arm64"} {
		t.Run(goarch, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "program")
			build := exec.Command("go", "build", "-buildvcs=false", "-o", path, ".")
			build.Dir, build.Env = dir, append(os.Environ(), "GOOS=linux", "GOARCH="+goarch, "CGO_ENABLED=0", "GOFLAGS=")
			if out, err := build.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			binary, err := load(path)
			if err != nil {
				t.Fatal(err)
			}
			test(t, binary)
		})
	}
}

func load(path string) (*gobin.Binary, error) {
	exe, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(exe))
	if err != nil {
		return nil, err
	}
	binary, err := gobin.Open(bytes.NewReader(exe))
	if err != nil {
		return nil, err
	}
	return binary, binary.Load(0, func(addr uint64, data []byte) {
		for _, prog := range file.Progs {
			if prog.Type == elf.PT_LOAD && addr-prog.Vaddr < prog.Filesz {
				_, _ = prog.ReadAt(data, int64(addr-prog.Vaddr)) // what lies past the end is zero
			}
		}
	})
}
