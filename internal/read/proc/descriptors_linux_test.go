package proc

import (
	"os"
	"testing"
)

func TestDescriptorsAreCountedBySort(t *testing.T) {
	self, err := Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	defer self.Close()
	before, err := self.Descriptors()
	if err != nil {
		t.Fatal(err)
	}
	const pairs = 100
	for range pairs {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	}
	after, err := self.Descriptors()
	// Finalizers may close a few that other tests left.
	const slack = 20
	gained := after.Pipes - before.Pipes
	if err != nil || gained > 2*pairs || gained < 2*pairs-slack || after.Open < after.Pipes+after.Sockets+after.Files || after.Limit < after.Open {
		t.Errorf("%+v, and %+v after %d pipes were made: %v", before, after, pairs, err)
	}
}
