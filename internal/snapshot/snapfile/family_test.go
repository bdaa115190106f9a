package snapfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestOtherProcessesAreOpenedWithTheFirstAndTheirLossShows(t *testing.T) {
	dir := t.TempDir()
	first, err := Create(dir)
	must(t, err)
	must(t, first.Add(&snapshot.Snapshot{Target: snapshot.Target{PID: 1}}))
	for pid := 2; pid <= 3; pid++ {
		other, err := first.CreateOther()
		must(t, err)
		must(t, other.Add(&snapshot.Snapshot{Target: snapshot.Target{PID: pid}}))
		must(t, other.Close())
	}
	must(t, first.Close())
	if each := snapshot.EachProcess(mustOpen(t, dir)); len(each) != 3 || each[2][0].Target.PID != 3 || each[0][0].WorkersUnseen {
		t.Errorf("opened %v", each)
	}
	must(t, os.RemoveAll(filepath.Join(dir, "process-2")))
	if each := snapshot.EachProcess(mustOpen(t, dir)); len(each) != 2 || !each[0][0].WorkersUnseen {
		t.Errorf("with one lost, opened %v", each)
	}
}
