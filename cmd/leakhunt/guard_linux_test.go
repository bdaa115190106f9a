//go:build !race

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// writeGoroutineDump writes a text dump in which no two goroutines have the same stack.
func writeGoroutineDump(t *testing.T, name string, goroutines int) string {
	t.Helper()
	var text bytes.Buffer
	for i := range goroutines {
		fmt.Fprintf(&text, "goroutine %d [select]:\nmain.%s%[1]d()\n\t/src/main.go:%[1]d +0x1\n\n", i+1, strings.Repeat(name, 40))
	}
	path := filepath.Join(t.TempDir(), name+".txt")
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestInputsThatDoNotFitUnderAUlimitGetAnError(t *testing.T) {
	// -d counts only what is writable, so unlike -v it does not depend on what the runtime reserves.
	run := func(args ...string) (int, string) {
		cmd := exec.Command("sh", append([]string{"-c", `ulimit -d 330000 && exec leakhunt "$@"`, "sh"}, args...)...)
		cmd.Env = append(os.Environ(), "GOMAXPROCS=2") // each thread's stack counts
		output, err := cmd.CombinedOutput()
		return exitStatus(err), string(output)
	}
	small, medium, large := writeGoroutineDump(t, "small", 10), writeGoroutineDump(t, "medium", 10_000), writeGoroutineDump(t, "large", 400_000)
	if status, output := run("diff", small, small); status != statusDone {
		t.Errorf("small inputs: status %d: %s", status, output)
	}
	for input, args := range map[string][]string{
		large:  {"diff", small, large},
		medium: append([]string{"analyze"}, slices.Repeat([]string{medium}, 2000)...),
	} {
		status, output := run(args...)
		isClear := strings.Contains(output, input) && strings.Contains(output, "ulimit -v or -d") && strings.Count(output, "\n") == 1
		if status != statusFailed || !isClear {
			t.Errorf("%s: status %d: %.500s", args[0], status, output)
		}
	}
}
