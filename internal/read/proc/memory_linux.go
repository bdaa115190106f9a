package proc

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

var pageBytes = uint64(os.Getpagesize())

// Memory returns the kernel's current figures.
func (p *Process) Memory() (Memory, error) {
	kills := countOOMKills(p.cgroups)
	status, err := p.dir.NewStatus()
	if err := p.checked(err); err != nil {
		return Memory{}, err
	}
	p.mu.Lock()
	p.kills = kills // The process outlived these victims.
	p.mu.Unlock()
	m := Memory{RSSBytes: int64(status.VmRSS), AnonRSSBytes: int64(status.RssAnon)}
	if status.RssShmem > 0 && p.mayMapSharedMemory() {
		m.AnonRSSBytes += int64(status.RssShmem)
	}
	m.LimitBytes, m.ChargedBytes = tightestLimit(p.cgroups)
	return m, nil
}

// mayMapSharedMemory is needed because the kernel also counts ordinary files on
// a tmpfs as shared memory, such as an executable in /tmp.
func (p *Process) mayMapSharedMemory() bool {
	lines, err := p.mapsLines()
	return err != nil || slices.ContainsFunc(lines, func(m mapsLine) bool { return m.sharedMemory })
}

// AvailableBytes returns how much more memory leakhunt can take before the
// machine, any cgroup above leakhunt, or its address space runs out.
func AvailableBytes() (int64, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	machine, err := fs.Meminfo()
	if err != nil || machine.MemAvailableBytes == nil {
		return 0, errors.New("/proc/meminfo does not say how much memory is available")
	}
	room := roomBytes(int64(*machine.MemAvailableBytes), memoryCgroups(procfs.DefaultMountPoint, os.Getpid()))
	if space, limited := AddressSpaceBytes(); limited {
		room = min(room, space)
	}
	return room, nil
}

// OwnRSSBytes returns leakhunt's own RSS, or zero if it is not known.
func OwnRSSBytes() int64 {
	self, err := procfs.Self()
	if err != nil {
		return 0
	}
	stat, _ := self.Stat()
	return int64(stat.ResidentMemory())
}

// AddressSpaceBytes returns how much more leakhunt may map under ulimit -v and
// ulimit -d, if either is set. Past them the Go runtime crashes.
func AddressSpaceBytes() (room int64, limited bool) {
	// The runtime maps its heap in aligned arenas of 64 MiB, and may need one spare.
	const slackBytes = 2 * 64 << 20
	room = noLimit
	var status procfs.ProcStatus // nothing counts as used where /proc cannot be read
	if self, err := procfs.Self(); err == nil {
		status, _ = self.NewStatus()
	}
	for resource, usedBytes := range map[int]uint64{unix.RLIMIT_AS: status.VmSize, unix.RLIMIT_DATA: status.VmData} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur < noLimit {
			room = min(room, int64(limit.Cur)-int64(usedBytes)-slackBytes)
		}
	}
	if room == noLimit {
		return 0, false
	}
	// What an earlier graph took stays mapped, and is used again.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return max(0, room+int64(stats.HeapIdle)), true
}

// AnonBytesOutside returns the resident anonymous memory that lies in none of
// the ranges.
func (p *Process) AnonBytesOutside(ranges []addrspace.Range) (int64, error) {
	ranges = slices.SortedFunc(slices.Values(ranges), func(a, b addrspace.Range) int { return cmp.Compare(a.Start, b.Start) })
	smaps, err := os.Open(procPath(p.info.PID, "smaps"))
	if err != nil {
		return 0, p.checked(err)
	}
	defer smaps.Close()
	total, err := anonBytesOutside(p.info.PID, smaps, ranges)
	return total, p.checked(err)
}

func anonBytesOutside(pid int, smaps io.Reader, sorted []addrspace.Range) (int64, error) {
	var total int64
	var mapping addrspace.Range
	var countedTo uint64
	field := "Anonymous:"
	lines := bufio.NewScanner(smaps)
	for lines.Scan() {
		value, ok := strings.CutPrefix(lines.Text(), field)
		if !ok {
			if m, ok := parseMapping(lines.Text()); ok {
				mapping, field = m.Range(), "Anonymous:"
				if m.sharedMemory {
					field = "Rss:" // The kernel calls only private pages anonymous.
				}
			}
			continue
		}
		kib, err := strconv.ParseInt(strings.Trim(value, " kB"), 10, 64)
		if err != nil {
			return 0, fmt.Errorf("smaps: %w", err)
		}
		// A mapping that grows while the list is being read is listed again.
		outside := subtract(addrspace.Range{Start: max(mapping.Start, countedTo), End: mapping.End}, sorted)
		countedTo = max(countedTo, mapping.End)
		if kib == 0 || len(outside) == 0 {
			continue
		}
		resident := kib << 10
		if outside[0] != mapping {
			// The kernel merges neighbouring mappings, so count page by page.
			if resident, err = privateBytes(pid, outside); err != nil {
				return 0, err
			}
		}
		total += resident
	}
	return total, lines.Err()
}

// subtract returns the parts of r that none of the sorted ranges covers.
func subtract(r addrspace.Range, sorted []addrspace.Range) []addrspace.Range {
	var rest []addrspace.Range
	for _, cut := range sorted {
		if cut.End <= r.Start || cut.Start >= r.End {
			continue
		}
		if cut.Start > r.Start {
			rest = append(rest, addrspace.Range{Start: r.Start, End: cut.Start})
		}
		r.Start = cut.End
	}
	if r.Start < r.End {
		rest = append(rest, r)
	}
	return rest
}

// privateBytes counts the resident anonymous pages in the ranges.
func privateBytes(pid int, ranges []addrspace.Range) (int64, error) {
	// The shared page of zeros is present, but not exclusive.
	const present, file, exclusive = 1 << 63, 1 << 61, 1 << 56
	pagemap, err := os.Open(procPath(pid, "pagemap"))
	if err != nil {
		return 0, err
	}
	defer pagemap.Close()
	var total int64
	buffer := make([]byte, 64<<10)
	for _, r := range ranges {
		for page, end := r.Start/pageBytes, r.End/pageBytes; page < end; page += uint64(len(buffer) / 8) {
			entries := buffer[:min(uint64(len(buffer)), (end-page)*8)]
			if _, err := pagemap.ReadAt(entries, int64(page*8)); err != nil {
				return 0, err
			}
			for entry := range slices.Chunk(entries, 8) {
				if binary.NativeEndian.Uint64(entry)&(present|file|exclusive) == present|exclusive {
					total += int64(pageBytes)
				}
			}
		}
	}
	return total, nil
}
