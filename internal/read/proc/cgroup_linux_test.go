package proc

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func writeFiles(dir string, files map[string]string) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(0, os.MkdirAll(filepath.Dir(path), 0o755))
		must(0, os.WriteFile(path, []byte(text), 0o644))
	}
}

func TestLimitsAreFoundInEveryCgroupLayout(t *testing.T) {
	const machineBytes = 10_000
	const v2Mount = "36 27 0:32 / /cg rw shared:9 - cgroup2 cgroup2 rw\n"
	for name, c := range map[string]struct {
		files                map[string]string
		limit, charged, room int64
	}{
		"v2, where a roomier parent is fuller": {map[string]string{
			"7/cgroup": "0::/pod/app\n", "self/mountinfo": v2Mount,
			"self/root/cg/pod/app/memory.max": "500\n", "self/root/cg/pod/app/memory.current": "100\n",
			"self/root/cg/pod/memory.max": "900\n", "self/root/cg/pod/memory.current": "880\n",
			"self/root/cg/pod/memory.stat": "active_file 7\ninactive_file 30\n",
		}, 500, 100, 57},
		"v2 without a limit": {map[string]string{
			"7/cgroup": "0::/app\n", "self/mountinfo": v2Mount, "self/root/cg/app/memory.max": "max\n",
		}, 0, 0, machineBytes},
		"v2 from a neighbouring container": {map[string]string{
			"7/cgroup": "0::/../app\n", "self/mountinfo": v2Mount, "self/root/cg/memory.max": "111\n",
			"7/mountinfo": "36 27 0:32 /../app /cg ro - cgroup2 cgroup2 rw\n", "7/root/cg/memory.max": "700\n",
		}, 700, 0, 700},
		"v1 in a container, under a hidden limit": {map[string]string{
			"7/cgroup":       "5:cpu:/x\n4:memory:/docker/abc\n0::/\n",
			"self/mountinfo": v2Mount + "1 2 0:3 /docker/abc /cpu rw - cgroup cgroup rw,cpu\n1 2 0:4 /docker/abc /mem rw - cgroup cgroup rw,memory\n",

			"self/root/mem/memory.limit_in_bytes": "9223372036854771712\n", "self/root/mem/memory.usage_in_bytes": "250\n",
			"self/root/mem/memory.stat": "hierarchical_memory_limit 600\ntotal_inactive_file 50\n",
		}, 600, 200, 400},
		"v1 without a limit": {map[string]string{
			"7/cgroup": "4:memory:/\n", "self/mountinfo": "1 2 0:4 / /mem rw - cgroup cgroup rw,memory\n",
			"self/root/mem/memory.limit_in_bytes": "9223372036854771712\n",
		}, 0, 0, machineBytes},
		"no cgroups": {nil, 0, 0, machineBytes},
	} {
		dir := t.TempDir()
		writeFiles(dir, c.files)
		groups := memoryCgroups(dir, 7)
		limit, charged := tightestLimit(groups)
		if room := roomBytes(machineBytes, groups); limit != c.limit || charged != c.charged || room != c.room {
			t.Errorf("%s: limit %d, charged %d and room %d, want %d, %d and %d", name, limit, charged, room, c.limit, c.charged, c.room)
		}
	}
}

func TestSomeOfTheMachinesMemoryIsAvailable(t *testing.T) {
	if available, total := must(AvailableBytes()), readField("/proc/meminfo", "MemTotal:")<<10; available < 1<<20 || available > total {
		t.Errorf("%d of %d bytes", available, total)
	}
}

func TestAUlimitBoundsWhatIsAvailable(t *testing.T) {
	const roomBytes = 1 << 30
	for resource, field := range map[int]string{unix.RLIMIT_AS: "VmSize:", unix.RLIMIT_DATA: "VmData:"} {
		var old unix.Rlimit
		must(0, unix.Getrlimit(resource, &old))
		usedBytes := readField("/proc/self/status", field) << 10
		must(0, unix.Setrlimit(resource, &unix.Rlimit{Cur: min(old.Max, uint64(usedBytes+roomBytes)), Max: old.Max}))
		space, limited := AddressSpaceBytes()
		available, err := AvailableBytes()
		must(0, errors.Join(err, unix.Setrlimit(resource, &old)))
		if !limited || space < roomBytes/2 || available > roomBytes*3/2 {
			t.Errorf("%s %d bytes of address space and %d available", field, space, available)
		}
	}
}
