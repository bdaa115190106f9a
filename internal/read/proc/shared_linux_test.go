package proc

import (
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"unsafe"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"golang.org/x/sys/unix"
)

func TestSharedMemoryIsAnonymousAndASharedFileIsNot(t *testing.T) {
	const size = 8 << 20
	mapFile := func(file *os.File) []byte {
		defer file.Close()
		must(0, file.Truncate(size))
		return must(unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	}
	sysV := must(unix.SysvShmGet(unix.IPC_PRIVATE, size, unix.IPC_CREAT|0o600))
	defer func() { must(unix.SysvShmCtl(sysV, unix.IPC_RMID, nil)) }()
	p := must(Open(os.Getpid()))
	defer p.Close()
	for name, c := range map[string]struct {
		data      []byte
		wantBytes int64
	}{
		"MAP_ANON": {must(unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANON)), size},
		"memfd":    {mapFile(os.NewFile(uintptr(must(unix.MemfdCreate("test", 0))), "")), size},
		"SysV":     {must(unix.SysvShmAttach(sysV, 0, 0)), size},
		"a file":   {mapFile(must(os.CreateTemp(t.TempDir(), ""))), 0},
	} {
		debug.FreeOSMemory() // or the runtime may give back earlier tests' garbage between the two readings
		before := must(p.Memory())
		clear(c.data)
		after := must(p.Memory())
		start := uint64(uintptr(unsafe.Pointer(&c.data[0])))
		if got := must(p.AnonBytesOutside([]addrspace.Range{{Start: 0, End: start}, {Start: start + size, End: 1<<64 - 1}})); got != c.wantBytes {
			t.Errorf("%s: %d anonymous bytes, want %d", name, got, c.wantBytes)
		}
		if gain := after.AnonRSSBytes - before.AnonRSSBytes; gain < c.wantBytes-size/2 {
			t.Errorf("%s: anonymous RSS gained %d bytes, want %d", name, gain, c.wantBytes)
		}
		mappings := must(p.Mappings())
		m := mappings[slices.IndexFunc(mappings, func(m addrspace.Mapping) bool { return m.Start == start })]
		if m.Anonymous != (c.wantBytes > 0) {
			t.Errorf("%s: %+v", name, m)
		}
	}
}

func TestSharedMemoryThatCanOnlyBeReadIsLikeAFile(t *testing.T) {
	for permissions, want := range map[string]bool{"rw-s": true, "r--s": false} {
		m, ok := parseMapping("7f0000000000-7f0000800000 " + permissions + " 00000000 00:1a 42 /dev/shm/index\n")
		if !ok || m.Anonymous != want || m.sharedMemory != want {
			t.Errorf("%s: %+v", permissions, m)
		}
	}
}
