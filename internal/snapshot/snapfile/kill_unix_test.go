//go:build unix

package snapfile

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const writerDirVariable = "LEAKHUNT_TEST_WRITER_DIR"

// TestMain makes the test binary a writer that prints a line for each snapshot.
func TestMain(m *testing.M) {
	dir := os.Getenv(writerDirVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	w, err := Resume(dir)
	for i := 0; i < 1000 && err == nil; i++ {
		if err = w.Add(fullSnapshot(1)); err == nil {
			fmt.Println("saved")
		}
	}
	fmt.Println(err)
}

func TestAKilledWriterLosesNoFinishedSnapshot(t *testing.T) {
	dir, random, saved := t.TempDir(), rand.New(rand.NewPCG(1, 2)), 0
	for range 15 {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), writerDirVariable+"="+dir)
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		for lines, first := bufio.NewScanner(stdout), true; lines.Scan(); first = false {
			wantEqual(t, lines.Text(), "saved")
			if saved++; first {
				time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond)
				must(t, cmd.Process.Kill())
			}
		}
		_ = cmd.Wait()
		got := mustOpen(t, dir)
		if len(got) < saved {
			t.Fatalf("%d snapshots were saved, but %d open", saved, len(got))
		}
		wantEqual(t, got[len(got)-1], fullSnapshot(1))
	}
}

func TestAFullDiskLeavesTheCaptureAsItWas(t *testing.T) {
	dir := writeCapture(t, fullSnapshot(2))
	// With a file size limit of zero, every write fails as on a full disk.
	cmd := exec.Command("sh", "-c", `ulimit -f 0 && exec "$0"`, os.Args[0])
	cmd.Env = append(os.Environ(), writerDirVariable+"="+dir)
	if out, _ := cmd.Output(); !strings.Contains(string(out), "saving snapshot 0002") {
		t.Errorf("the writer said %q", out)
	}
	wantEqual(t, mustOpen(t, dir), []*snapshot.Snapshot{fullSnapshot(2)})
}
