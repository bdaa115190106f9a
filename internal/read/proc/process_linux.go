package proc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobuild"
)

// A Process is one run of one program. It never comes to mean another process
// that reuses the pid. Its methods may be called concurrently, but there is one
// pause at a time.
type Process struct {
	info       Info
	dir        procfs.Proc
	startTicks uint64
	// exe and maps are nil without permission. An open maps file is tied to the
	// address space, so it reads empty after an exit or an exec.
	exe, maps *os.File
	cgroups   []cgroup

	mu     sync.Mutex
	kills  oomKills
	ended  error
	tracer *helper
}

// Open finds a process, without pausing it. It succeeds for another user's
// process too; what needs permission then returns a [*Refusal].
func Open(pid int) (*Process, error) {
	dir, stat, err := statOf(pid)
	if err != nil {
		return nil, fmt.Errorf("there is no process %d here; check the pid, which differs inside and outside a container", pid)
	}
	status, err := dir.NewStatus()
	if err != nil || dead(stat.State) {
		return nil, fmt.Errorf("process %d %w", pid, ErrExited)
	}
	if status.TGID != pid {
		return nil, fmt.Errorf("%d is a thread of process %d; use that pid", pid, status.TGID)
	}
	p := &Process{dir: dir, startTicks: stat.Starttime, cgroups: memoryCgroups(procfs.DefaultMountPoint, pid)}
	p.kills = countOOMKills(p.cgroups)
	// maps comes first, so that an exec between the two is noticed.
	p.maps, _ = os.Open(procPath(pid, "maps"))
	p.exe, _ = os.Open(procPath(pid, "exe"))
	p.info = p.describe(stat, status)
	return p, nil
}

func (p *Process) describe(stat procfs.ProcStat, status procfs.ProcStatus) Info {
	pid := p.dir.PID
	info := Info{PID: pid, InnerPID: pid, UID: int(status.UIDs[1]), GID: int(status.GIDs[1])}
	if n := len(status.NSpids); n > 0 {
		info.InnerPID = int(status.NSpids[n-1])
	}
	name := executableName(pid)
	info.Program, info.ProgramIsGuess = cmp.Or(name, stat.Comm), name == ""
	if seconds, err := stat.StartTime(); err == nil {
		info.StartTime = time.UnixMilli(int64(math.Round(seconds * 1000))).UTC()
	}
	if p.exe != nil {
		if build := gobuild.Read(p.exe); build != nil {
			info.GoVersion, _, _ = strings.Cut(build.GoVersion, " ")
			info.Module, info.Package, info.Version = build.Main.Path, build.Path, gobuild.Version(build)
			info.Race = slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
		}
	}
	if info.GoVersion == "" {
		info.JVM = info.Program == "java" || strings.Contains(readText(procPath(pid, "maps")), "/libjvm.so")
	}
	environment, _ := os.ReadFile(procPath(pid, "environ"))
	info.GoMemLimitBytes = goMemLimit(environment)
	return info
}

// Info describes the process.
func (p *Process) Info() Info { return p.info }

// Alive reports whether the process still runs the program that was opened.
func (p *Process) Alive() bool { return p.Err() == nil }

// Err is nil while the process is alive. Afterwards it wraps [ErrExited],
// perhaps with [ErrOOMKilled], or [ErrReplaced].
func (p *Process) Err() error {
	if p.hasAddressSpace() {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended == nil {
		p.ended = p.fate()
	}
	return p.ended
}

func (p *Process) hasAddressSpace() bool {
	if p.maps == nil {
		return false
	}
	var first [1]byte
	n, _ := p.maps.ReadAt(first[:], 0)
	return n == 1
}

// The kernel's PF_EXITING, set before the memory is released, and PF_KTHREAD.
const flagExiting, flagKernelThread = 0x4, 0x200000

func (p *Process) fate() error {
	stat, err := p.dir.Stat()
	if err == nil && stat.Starttime == p.startTicks {
		exiting := dead(stat.State) || stat.Flags&flagExiting != 0
		switch {
		case p.maps == nil && (!exiting || stat.NumThreads > 1):
			return nil // The first thread also ends when another one execs.
		case stat.Flags&flagKernelThread != 0:
			return nil
		case !exiting:
			return fmt.Errorf("process %d %w", p.info.PID, ErrReplaced)
		}
	}
	if countOOMKills(p.cgroups).since(p.kills) {
		return fmt.Errorf("process %d %w, %w", p.info.PID, ErrExited, ErrOOMKilled)
	}
	return fmt.Errorf("process %d %w", p.info.PID, ErrExited)
}

// checked returns the error for a read of the pid's data. It checks afterwards that the process is
// still alive, since otherwise the data may be another's that has reused the pid.
func (p *Process) checked(err error) error {
	switch ended := p.Err(); {
	case ended != nil:
		return ended
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrPermission):
		return accessTo(p).refusal()
	case errors.Is(err, unix.ESRCH):
		return fmt.Errorf("process %d %w", p.info.PID, ErrExited)
	}
	return fmt.Errorf("process %d: %w", p.info.PID, err)
}

// Executable returns the program's file, even one that has been deleted. It is
// valid until Close.
func (p *Process) Executable() (io.ReaderAt, error) {
	if p.exe == nil {
		_, err := os.Stat(procPath(p.info.PID, "exe"))
		if err == nil {
			return nil, fmt.Errorf("the executable of process %d is not readable; run leakhunt with sudo", p.info.PID)
		}
		return nil, p.checked(err)
	}
	return p.exe, nil
}

// Close ends any pause and releases what Open and Freeze took.
func (p *Process) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tracer != nil {
		p.tracer.close()
		p.tracer = nil
	}
	if p.ended == nil {
		p.ended = fmt.Errorf("process %d: %w", p.info.PID, fs.ErrClosed)
	}
	_, _ = p.exe.Close(), p.maps.Close() // they were only read, and may be nil or closed
	return nil
}

// goMemLimit finds GOMEMLIMIT in a NUL-separated environment, and reads it as
// the runtime does.
func goMemLimit(environment []byte) int64 {
	for entry := range bytes.SplitSeq(environment, []byte{0}) {
		value, ok := bytes.CutPrefix(entry, []byte("GOMEMLIMIT="))
		if !ok {
			continue
		}
		digits, shift := strings.TrimSuffix(string(value), "B"), 0
		for i, unit := range []string{"Ki", "Mi", "Gi", "Ti"} {
			if rest, ok := strings.CutSuffix(digits, unit); ok {
				digits, shift = rest, 10*(i+1)
			}
		}
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || n < 0 || n >= noLimit>>shift {
			return 0
		}
		return n << shift
	}
	return 0
}

func procPath(pid int, names ...string) string {
	return filepath.Join("/proc", strconv.Itoa(pid), filepath.Join(names...))
}

// statOf takes a thread's id too.
func statOf(pid int) (procfs.Proc, procfs.ProcStat, error) {
	dir, err := procfs.NewProc(pid)
	if err != nil {
		return dir, procfs.ProcStat{}, err
	}
	stat, err := dir.Stat()
	return dir, stat, err
}

func dead(state string) bool { return state == "Z" || state == "X" }

func executableName(pid int) string {
	path, err := os.Readlink(procPath(pid, "exe"))
	if err != nil {
		return ""
	}
	return filepath.Base(strings.TrimSuffix(path, " (deleted)"))
}
