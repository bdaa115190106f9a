package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// noLimit is where limits stop being real: cgroup v1 and GOMEMLIMIT both write
// "none" as about 2^63.
const noLimit = 1 << 62

// A cgroup is one folder of a controller.
type cgroup struct {
	dir string
	v1  bool
}

// memoryCgroups returns a process's memory cgroup, then those above it, as far as
// they can be seen. procRoot is where /proc is mounted.
func memoryCgroups(procRoot string, pid int) []cgroup { return cgroupsOf(procRoot, pid, "memory") }

func cgroupsOf(procRoot string, pid int, controller string) []cgroup {
	fs, err := procfs.NewFS(procRoot)
	if err != nil {
		return nil
	}
	process, err := fs.Proc(pid)
	if err != nil {
		return nil
	}
	memberships, _ := process.Cgroups() // every kernel file here is optional
	path, v1 := "", false
	for _, m := range memberships {
		switch {
		case slices.Contains(m.Controllers, controller):
			path, v1 = m.Path, true
		case m.Controllers == nil && !v1:
			path = m.Path
		}
	}
	if path == "" {
		return nil
	}
	// Our own mounts show more ancestors. From a neighbouring container, only
	// the target's mounts show its cgroup at all.
	mounts, _ := fs.GetMounts()
	if groups := cgroupsInView(filepath.Join(procRoot, "self"), mounts, path, controller, v1); groups != nil {
		return groups
	}
	mounts, _ = fs.GetProcMounts(pid)
	return cgroupsInView(filepath.Join(procRoot, strconv.Itoa(pid)), mounts, path, controller, v1)
}

func cgroupsInView(procDir string, mounts []*procfs.MountInfo, path, controller string, v1 bool) []cgroup {
	for _, mount := range mounts {
		_, hasController := mount.SuperOptions[controller]
		if v1 && (mount.FSType != "cgroup" || !hasController) || !v1 && mount.FSType != "cgroup2" {
			continue
		}
		// These paths may start with "/..", which cleaning would lose.
		below, ok := strings.CutPrefix(path+"/", strings.TrimSuffix(mount.Root, "/")+"/")
		if !ok || strings.HasPrefix(below, "../") {
			continue
		}
		var groups []cgroup
		for below = filepath.Clean("/" + below); ; below = filepath.Dir(below) {
			groups = append(groups, cgroup{filepath.Join(procDir, "root", mount.MountPoint, below), v1})
			if below == "/" {
				return groups
			}
		}
	}
	return nil
}

func (c cgroup) file(v1, v2 string) string {
	if c.v1 {
		return filepath.Join(c.dir, v1)
	}
	return filepath.Join(c.dir, v2)
}

// limitBytes returns zero for no limit.
func (c cgroup) limitBytes() int64 {
	limit := readNumber(c.file("memory.limit_in_bytes", "memory.max"))
	if c.v1 {
		// This also covers ancestors that are hidden.
		if inherited := readField(filepath.Join(c.dir, "memory.stat"), "hierarchical_memory_limit"); inherited > 0 {
			limit = inherited
		}
	}
	if limit < 0 || limit >= noLimit {
		return 0
	}
	return limit
}

// chargedBytes leaves out file pages, mapped or not, which the kernel drops
// before it kills. Shared memory is not among them.
func (c cgroup) chargedBytes() int64 {
	prefix := ""
	if c.v1 {
		prefix = "total_"
	}
	charged := readNumber(c.file("memory.usage_in_bytes", "memory.current"))
	for _, list := range []string{"active_file", "inactive_file"} {
		charged -= max(0, readField(filepath.Join(c.dir, "memory.stat"), prefix+list))
	}
	return max(0, charged)
}

// tightestLimit returns the lowest limit and what is charged against it. Of equal
// limits it takes the outermost, which is charged for the others too.
func tightestLimit(groups []cgroup) (limitBytes, chargedBytes int64) {
	for _, group := range groups {
		if limit := group.limitBytes(); limit > 0 && (limitBytes == 0 || limit <= limitBytes) {
			limitBytes, chargedBytes = limit, group.chargedBytes()
		}
	}
	return limitBytes, chargedBytes
}

// roomBytes returns how much of machineBytes the cgroups leave free to take.
func roomBytes(machineBytes int64, groups []cgroup) int64 {
	room := machineBytes
	for _, group := range groups {
		if limit := group.limitBytes(); limit > 0 {
			room = min(room, limit-group.chargedBytes())
		}
	}
	return max(0, room)
}

// oomKills counts the OOM killer's victims; -1 is unknown.
type oomKills struct{ cgroup, machine int64 }

func countOOMKills(groups []cgroup) oomKills {
	kills := oomKills{cgroup: -1, machine: readField("/proc/vmstat", "oom_kill")}
	if len(groups) > 0 {
		kills.cgroup = readField(groups[0].file("memory.oom_control", "memory.events"), "oom_kill")
	}
	return kills
}

// since reports a new victim. A container's cgroup goes when the container
// does, which leaves only the machine's count.
func (k oomKills) since(before oomKills) bool {
	if k.cgroup >= 0 && before.cgroup >= 0 {
		return k.cgroup > before.cgroup
	}
	return before.machine >= 0 && k.machine > before.machine
}

// readText returns nothing for a file that cannot be read: every kernel file
// here is optional.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// readNumber returns the number that a file holds, or -1.
func readNumber(path string) int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(readText(path)), 10, 64)
	if err != nil {
		return -1
	}
	return n
}

// readField returns the number after key in a file of such lines, or -1.
func readField(path, key string) int64 {
	for line := range strings.Lines(readText(path)) {
		if fields := strings.Fields(line); len(fields) >= 2 && fields[0] == key {
			if n, err := strconv.ParseInt(fields[1], 10, 64); err == nil {
				return n
			}
		}
	}
	return -1
}
