package frozen

import (
	"bytes"
	"io"
	"os"
	"testing"
	"time"
	"unsafe"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"golang.org/x/sys/unix"
)

var marker [4]byte

func TestEachCopyKeepsItsMomentAndEndsWithTheSeries(t *testing.T) {
	var s Series
	defer s.Close()
	for i := range byte(3) {
		marker[0] = i + 1
		if err := s.Add(); err != nil {
			t.Fatal(err)
		}
	}
	for i := range byte(3) {
		s.Select(int(i))
		got, unmapped := make([]byte, len(marker)), []byte{9, 9}
		missing, err := s.Read([]addrspace.Chunk{{Addr: 8, Data: unmapped}, {Addr: uint64(uintptr(unsafe.Pointer(&marker))), Data: got}})
		if err != nil || got[0] != i+1 || missing != 2 || !bytes.Equal(unmapped, []byte{0, 0}) {
			t.Errorf("copy %d has %v and %v, with %d bytes missing: %v", i, got, unmapped, missing, err)
		}
	}
	pid := s.selected.pid
	if s.Close(); unix.Kill(pid, 0) == nil {
		t.Errorf("process %d is still there", pid)
	}
}

func TestACopyKeepsNoFileOpenAndIsHiddenFromWaits(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var s Series
	defer s.Close()
	if err := s.Add(); err != nil {
		t.Fatal(err)
	}
	w.Close()
	if err := r.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(r); err != nil {
		t.Errorf("the pipe stayed open: %v", err)
	}
	if _, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); err == nil {
		t.Error("an ordinary wait sees the copy")
	}
}
