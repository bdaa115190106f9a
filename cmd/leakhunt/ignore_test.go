package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/capture/steer"
	"github.com/leakhunt/leakhunt/internal/graph/fields"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// strippedLeak is a series in which line 3 of cart.go adds to a field that has no name.
func strippedLeak() (snapshots []*snapshot.Snapshot) {
	root := snapshot.Step{Kind: snapshot.StepGlobal, Name: "main.app"}
	field := snapshot.Step{Kind: snapshot.StepField, Owner: "main.cart", Name: "field+16"}
	for n := int64(1); n <= 12; n++ {
		bytes := n << 20
		items := &snapshot.Holder{
			Step: field, Refs: 1, Objects: 1, ShallowBytes: bytes, Bytes: bytes, RetainedBytes: bytes,
			Shape: &snapshot.Shape{Kind: snapshot.ShapeMap, Element: "int", Count: 1, Length: 1000 * n},
		}
		snapshots = append(snapshots, &snapshot.Snapshot{Time: time.Unix(10*n, 0), Graph: &snapshot.Graph{
			ReachableBytes: bytes, Coverage: 1,
			Holders: []*snapshot.Holder{{Step: root, Refs: 1, Bytes: bytes, RetainedBytes: bytes, Children: []*snapshot.Holder{items}}},
			Mechanisms: []snapshot.Mechanism{{
				Focus:  snapshot.Focus{Path: []snapshot.Step{root, field}, Holder: 1},
				Adders: []snapshot.Stack{{{Function: "main.(*cart).add", File: "/build/cart.go", Line: 3}}},
			}},
		}})
	}
	for _, s := range snapshots {
		fields.Tabulate(s.Graph, s.Target)
	}
	return snapshots
}

func TestANameFromTheSourceCanBeIgnoredEverywhere(t *testing.T) {
	const name, source = "main.cart.items", "package main\nfunc (c *cart) add(k int) {\nc.items[k] = 1\n}\n"
	root := t.TempDir()
	dir := filepath.Join(root, "capture")
	folder, err := snapfile.Create(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range strippedLeak() {
		err = errors.Join(err, folder.Add(s))
	}
	if err := errors.Join(err, folder.Close(), os.WriteFile(filepath.Join(root, "cart.go"), []byte(source), 0o600)); err != nil {
		t.Fatal(err)
	}
	for pattern, ignored := range map[string]bool{name: true, "main.cart.other": false} {
		for _, command := range [][]string{{"analyze", dir}, {"compare", dir, dir}} {
			_, stderr, status := runInProcess(t, append(command, "--fail-on-leak", "--source-root", root, "--ignore", pattern)...)
			if (status == 0) != ignored {
				t.Errorf("%s --ignore %s: status %d: %s", command[0], pattern, status, stderr)
			}
		}
		out := output{ignore: []string{pattern}, sourceRoots: []string{root}}
		if s := steer.New(out.analysis()).Judge(strippedLeak()).Suspects[0]; s.Holder != name || s.Ignored != ignored {
			t.Errorf("the guide of capture and watch, with --ignore %s: %+v", pattern, s)
		}
	}
}
