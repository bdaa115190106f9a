package proc

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// Mappings lists the address space in rising order.
func (p *Process) Mappings() (mappings []addrspace.Mapping, err error) {
	lines, err := p.mapsLines()
	for _, m := range lines {
		mappings = appendNewest(mappings, m.Mapping)
	}
	return mappings, err
}

// Libraries lists the files whose code the process has mapped: its executable and its shared libraries.
func (p *Process) Libraries() (libraries []Library, err error) {
	lines, err := p.mapsLines()
	ranges := map[string][]addrspace.Range{}
	for _, m := range lines {
		ranges[m.path] = append(ranges[m.path], m.Range())
	}
	for _, m := range lines {
		if !m.executable || !strings.HasPrefix(m.path, "/") || ranges[m.path] == nil {
			continue
		}
		// map_files has even a file that was replaced since, but only for root. The
		// path of such a file ends in " (deleted)", so its successor is not opened.
		places := []string{procPath(p.info.PID, "map_files", fmt.Sprintf("%x-%x", m.Start, m.End)), procPath(p.info.PID, "root", m.path)}
		if m.Program {
			places = []string{procPath(p.info.PID, "exe")}
		}
		libraries = append(libraries, Library{strings.TrimSuffix(m.path, " (deleted)"), ranges[m.path], places})
		delete(ranges, m.path)
	}
	return libraries, err
}

func (p *Process) mapsLines() (lines []mapsLine, err error) {
	maps, err := os.ReadFile(procPath(p.info.PID, "maps"))
	// Paths are compared because, on overlay file systems, device numbers differ.
	exe, _ := os.Readlink(procPath(p.info.PID, "exe"))
	if err := p.checked(err); err != nil {
		return nil, err
	}
	exe = strings.ReplaceAll(strings.TrimSuffix(exe, " (deleted)"), "\n", `\012`)
	for line := range strings.Lines(string(maps)) {
		m, ok := parseMapping(line)
		if !ok {
			return nil, fmt.Errorf("process %d: its maps file is in an unknown format", p.info.PID)
		}
		m.Program = !m.Anonymous && strings.TrimSuffix(m.path, " (deleted)") == exe
		lines = append(lines, m)
	}
	return lines, nil
}

// appendNewest adds m in place of what it overlaps. The kernel lists a mapping
// again if it grows or merges while the list is being read.
func appendNewest(mappings []addrspace.Mapping, m addrspace.Mapping) []addrspace.Mapping {
	for len(mappings) > 0 && mappings[len(mappings)-1].Start >= m.Start {
		mappings = mappings[:len(mappings)-1]
	}
	if last := len(mappings) - 1; last >= 0 {
		mappings[last].End = min(mappings[last].End, m.Start)
	}
	return append(mappings, m)
}

// A mapsLine is one line of a maps file.
type mapsLine struct {
	addrspace.Mapping
	path                     string
	executable, sharedMemory bool
}

// sharedMemoryPaths start the names that the kernel gives to MAP_SHARED|MAP_ANON,
// the same once named, memfd_create, shmget and shm_open.
var sharedMemoryPaths = []string{"/dev/zero", "[anon_shmem:", "/memfd:", "/SYSV", "/dev/shm/"}

func isSharedMemory(path string) bool {
	return slices.ContainsFunc(sharedMemoryPaths, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

// parseMapping reads "start-end permissions offset device inode path". procfs
// loses a path's repeated spaces, and has only the sums of smaps.
func parseMapping(line string) (m mapsLine, ok bool) {
	fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
	if len(fields) < 5 {
		return m, false
	}
	start, end, _ := strings.Cut(fields[0], "-")
	var errs [3]error
	m.Start, errs[0] = strconv.ParseUint(start, 16, 64)
	m.End, errs[1] = strconv.ParseUint(end, 16, 64)
	m.Offset, errs[2] = strconv.ParseUint(fields[2], 16, 64)
	m.Writable, m.executable = strings.Contains(fields[1], "w"), strings.Contains(fields[1], "x")
	if len(fields) == 6 {
		m.path = strings.TrimLeft(fields[5], " ")
	}
	// What a process can only read is another's to fill, like a file.
	m.sharedMemory = m.Writable && strings.HasSuffix(fields[1], "s") && isSharedMemory(m.path)
	m.Anonymous = fields[4] == "0" || m.sharedMemory
	return m, errs == [3]error{}
}
