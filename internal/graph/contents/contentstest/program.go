// Package contentstest runs testdata/members for the tests of the packages that show values.
package contentstest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Program is a running testdata/members.
type Program struct {
	*exec.Cmd
	t      *testing.T
	input  io.Writer
	output *bufio.Reader
}

// Start builds the program, from a test two folders below the repository's root. The
// toolchain is empty for the local one.
func Start(t *testing.T, toolchain string, buildFlags ...string) *Program {
	t.Helper()
	if testing.Short() {
		t.Skip("starts another program")
	}
	path := filepath.Join(t.TempDir(), "members")
	build := exec.Command("go", append(append([]string{"build", "-buildvcs=false", "-o", path}, buildFlags...), ".")...)
	build.Dir, build.Env = "../../../testdata/members", append(os.Environ(), "CGO_ENABLED=0")
	if toolchain != "" {
		build.Env = append(build.Env, "GOTOOLCHAIN="+toolchain)
	}
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	cmd := exec.Command(path)
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	p := &Program{cmd, t, input, bufio.NewReader(output)}
	t.Cleanup(p.Stop)
	return p
}

// Add adds 100 members to each collection, and returns the address that its clients are connected to.
func (p *Program) Add(prefix string) (peer string) {
	p.t.Helper()
	fmt.Fprintln(p.input, prefix)
	line, err := p.output.ReadString('\n')
	if err != nil {
		p.t.Fatal(err)
	}
	return strings.TrimSpace(line)
}

// Stop ends the program.
func (p *Program) Stop() { _, _ = p.Process.Kill(), p.Wait() }
