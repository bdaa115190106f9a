package frozen

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"golang.org/x/sys/unix"
)

// A child is one copy.
type child struct {
	pid    int
	memory *os.File
}

// Add copies the process as it is now.
func (s *Series) Add() error {
	if s.exe == nil {
		exe, err := os.Open("/proc/self/exe")
		if err != nil {
			return err
		}
		s.exe, s.forker = exe, startForker()
		s.release = append(s.release, func() { exe.Close() }, s.forker.stop)
	}
	pid, err := s.forker.fork()
	if err != nil {
		return err
	}
	s.release = append(s.release, func() { end(pid) })
	// Under a /proc of another pid namespace, that number is someone else's.
	if self, err := os.Readlink("/proc/self"); err != nil || self != fmt.Sprint(os.Getpid()) {
		return errors.New("/proc belongs to another pid namespace")
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return err
	}
	s.copies, s.release = append(s.copies, &child{pid, memory}), append(s.release, func() { memory.Close() })
	return nil
}

// Mappings lists the address space of the selected copy. Package proc does this for
// other processes, but brings a Prometheus library into whatever imports it.
func (s *Series) Mappings() ([]addrspace.Mapping, error) {
	maps, mapsErr := os.ReadFile(fmt.Sprintf("/proc/%d/maps", s.selected.pid))
	exe, exeErr := os.Readlink("/proc/self/exe")
	if err := errors.Join(mapsErr, exeErr); err != nil {
		return nil, err
	}
	var mappings []addrspace.Mapping
	for line := range strings.Lines(string(maps)) {
		var m addrspace.Mapping
		var access, device string
		var inode uint64
		if _, err := fmt.Sscanf(line, "%x-%x %s %x %s %d", &m.Start, &m.End, &access, &m.Offset, &device, &inode); err != nil {
			return nil, fmt.Errorf("reading the mappings: %w", err)
		}
		m.Writable, m.Anonymous, m.Program = strings.Contains(access, "w"), inode == 0, strings.HasSuffix(line, " "+exe+"\n")
		mappings = append(mappings, m)
	}
	return mappings, nil
}

// Read fills the chunks from the selected copy.
func (s *Series) Read(chunks []addrspace.Chunk) (missingBytes int64, err error) {
	pageBytes := uint64(os.Getpagesize())
	for _, chunk := range chunks {
		for addr, data := chunk.Addr, chunk.Data; len(data) > 0; {
			n, err := unix.Pread(int(s.selected.memory.Fd()), data, int64(addr))
			switch {
			case errors.Is(err, unix.EINTR):
				continue
			case err != nil: // the page is not mapped
				n = min(len(data), int(pageBytes-addr%pageBytes))
				clear(data[:n])
				missingBytes += int64(n)
			case n == 0:
				return missingBytes, errors.New("the copy of the process was killed")
			}
			addr, data = addr+uint64(n), data[n:]
		}
	}
	return missingBytes, nil
}
