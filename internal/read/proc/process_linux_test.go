package proc

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

func TestAProcessIsDescribedEvenWhenItsBinaryIsDeleted(t *testing.T) {
	cmd := command("target", "--password=hunter2")
	cmd.Path = copyOfTestBinary(t, "a rather long (name) for a server")
	cmd.Env = append(cmd.Env, "NOT_GOMEMLIMIT=1", "GOMEMLIMIT=3GiB")
	target := play(t, cmd)
	target.ask("ping")
	must(0, os.Remove(cmd.Path))
	p := must(Open(target.pid))
	defer p.Close()

	info := p.Info()
	if info.Program != filepath.Base(cmd.Path) || !strings.HasPrefix(runtime.Version(), info.GoVersion) || info.GoVersion == "" ||
		info.JVM || info.GoMemLimitBytes != 3<<30 || info.UID != os.Geteuid() || time.Since(info.StartTime).Abs() > time.Hour {
		t.Errorf("Info() = %+v", info)
	}
	mappings := must(p.Mappings())
	first := mappings[slices.IndexFunc(mappings, func(m addrspace.Mapping) bool { return m.Program })]
	inMemory := make([]byte, 64)
	must(p.Read([]addrspace.Chunk{{Addr: first.Start, Data: inMemory}}))
	if onDisk := must(io.ReadAll(io.NewSectionReader(must(p.Executable()), 0, 64))); !slices.Equal(inMemory, onDisk) {
		t.Errorf("the program starts %q in memory and %q on disk", inMemory, onDisk)
	}
	if !slices.Contains(GoProcesses(), info) {
		t.Error("GoProcesses() lacks it")
	}
}

func TestOpenExplainsAWrongPID(t *testing.T) {
	target, _ := startTarget(t)
	thread := 0
	for _, entry := range must(os.ReadDir(procPath(target.pid, "task"))) {
		if tid := must(strconv.Atoi(entry.Name())); tid != target.pid {
			thread = tid
		}
	}
	for pid, want := range map[int]string{math.MaxInt32: "there is no process", -1: "there is no process", thread: "is a thread of process"} {
		if _, err := Open(pid); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%d) = %v", pid, err)
		}
	}
}

func TestReadFillsChunksAroundHoles(t *testing.T) {
	target, p := startTarget(t)
	base := must(strconv.ParseUint(target.ask("map"), 10, 64))
	dirty := func(n int) []byte { return slices.Repeat([]byte{0xff}, n) }
	chunks := []addrspace.Chunk{{Addr: base + 3, Data: dirty(patternBytes - 3)}, {Addr: base, Data: nil}, {Addr: 0, Data: dirty(10)}, {Addr: math.MaxUint64 - 4, Data: dirty(10)}}
	for i := range 3 * batchChunks {
		chunks = append(chunks, addrspace.Chunk{Addr: base + holeOffset - 5000 + uint64(5*i), Data: dirty(7)})
	}
	missing := must(p.Read(chunks))
	var wantMissing int64
	for _, chunk := range chunks {
		for i, got := range chunk.Data {
			offset, want := chunk.Addr+uint64(i)-base, byte(0)
			if offset < holeOffset || offset >= holeOffset+pageBytes && offset < patternBytes {
				want = patternAt(int(offset))
			} else {
				wantMissing++
			}
			if got != want {
				t.Fatalf("byte %d of the chunk at %#x is %d, want %d", i, chunk.Addr, got, want)
			}
		}
	}
	if missing != wantMissing {
		t.Errorf("%d bytes missing, want %d", missing, wantMissing)
	}
}

func TestAnonymousBytesAreCountedInPartOfAMapping(t *testing.T) {
	target, p := startTarget(t)
	base := must(strconv.ParseUint(target.ask("map"), 10, 64))
	const mib = 1 << 20
	if got := must(p.AnonBytesOutside([]addrspace.Range{{Start: base + 3*mib, End: math.MaxUint64}, {Start: 0, End: base + mib}})); got != 2*mib {
		t.Errorf("%d bytes in two resident MiB", got)
	}
	if got := must(p.AnonBytesOutside([]addrspace.Range{{Start: 0, End: math.MaxUint64}})); got != 0 {
		t.Errorf("%d bytes outside everything", got)
	}
	all, memory := must(p.AnonBytesOutside(nil)), must(p.Memory())
	if all < patternBytes || memory.AnonRSSBytes < all/2 || memory.AnonRSSBytes > all*2 || memory.RSSBytes <= memory.AnonRSSBytes {
		t.Errorf("%d bytes outside nothing, with %+v", all, memory)
	}
}

func TestAMappingThatGrowsWhileItIsListedCountsOnce(t *testing.T) {
	target, _ := startTarget(t)
	base := must(strconv.ParseUint(target.ask("map"), 10, 64))
	const mib = 1 << 20
	const entry = "%x-%x rw-p 00000000 00:00 0\nAnonymous: %d kB\n"
	smaps := fmt.Sprintf(entry+entry, base+mib, base+2*mib, 1024, base+mib, base+3*mib, 2048)
	if got := must(anonBytesOutside(target.pid, strings.NewReader(smaps), nil)); got != 2*mib {
		t.Errorf("%d bytes in two resident MiB", got)
	}

	var got []addrspace.Mapping
	for _, m := range []addrspace.Mapping{{Start: 1, End: 3}, {Start: 2, End: 4}, {Start: 5, End: 6}, {Start: 6, End: 7}, {Start: 5, End: 8}} {
		got = appendNewest(got, m)
	}
	if want := []addrspace.Mapping{{Start: 1, End: 2}, {Start: 2, End: 4}, {Start: 5, End: 8}}; !slices.Equal(got, want) {
		t.Errorf("mappings %v, want %v", got, want)
	}
}

func TestAnExecOfTheSameProgramIsNoticed(t *testing.T) {
	target, p := startTarget(t)
	target.ask("exec")
	eventually(t, "the exec is noticed", func() bool { return !p.Alive() })
	target.ask("ping")
	_, memoryErr := p.Memory()
	_, freezeErr := p.Freeze(forever)
	_, readErr := p.Read([]addrspace.Chunk{{Addr: pageBytes, Data: make([]byte, 1)}})
	for _, err := range []error{p.Err(), memoryErr, freezeErr, readErr} {
		if !errors.Is(err, ErrReplaced) {
			t.Errorf("got %v", err)
		}
	}
	again := must(Open(target.pid))
	defer again.Close()
	must(again.Freeze(forever)).Resume()
}

func TestAProcessThatReusesThePIDIsNotTheTarget(t *testing.T) {
	target, p := startTarget(t)
	successor, _ := startTarget(t)
	target.kill()
	p.info.PID, p.dir.PID, p.startTicks = successor.pid, successor.pid, p.startTicks-1
	if _, err := p.Read([]addrspace.Chunk{{Addr: pageBytes, Data: make([]byte, 1)}}); !errors.Is(err, ErrExited) {
		t.Errorf("Read() = %v", err)
	}
}

func TestADeathIsBlamedOnMemoryOnlyWithANewVictim(t *testing.T) {
	for victims, want := range map[string]bool{"4": false, "5": true} {
		target, p := startTarget(t)
		dir := t.TempDir()
		p.cgroups = []cgroup{{dir: dir}}
		writeFiles(dir, map[string]string{"memory.events": "oom 9\noom_kill 4\n"})
		must(p.Memory())
		writeFiles(dir, map[string]string{"memory.events": "oom 9\noom_kill " + victims + "\n"})
		target.kill()
		if err := p.Err(); !errors.Is(err, ErrExited) || errors.Is(err, ErrOOMKilled) != want {
			t.Errorf("with %s victims: %v", victims, err)
		}
	}
}

func TestTheListenerIsFoundByEveryFormOfItsAddress(t *testing.T) {
	socket := filepath.Join(must(os.MkdirTemp("", "proc")), "a b.sock")
	t.Cleanup(func() { os.RemoveAll(filepath.Dir(socket)) })
	target, _ := startTarget(t, socket)
	addr := target.ask("listen")
	_, port, _ := net.SplitHostPort(addr)
	t.Chdir(filepath.Dir(socket))
	for _, form := range []string{addr, "localhost:" + port, ":" + port, socket, "a b.sock"} {
		p, err := FindListener(form)
		if err != nil || p.Info().PID != target.pid {
			t.Fatalf("FindListener(%q) = %v, %v", form, p, err)
		}
		p.Close()
	}
	for _, form := range []string{"example.test:" + port, "127.0.0.2:" + port, "localhost:http", socket + "x"} {
		if _, err := FindListener(form); !errors.Is(err, ErrNoListener) {
			t.Errorf("FindListener(%q) = %v", form, err)
		}
	}
}

func TestGOMEMLIMITIsReadAsTheRuntimeReadsIt(t *testing.T) {
	for value, want := range map[string]int64{
		"1000": 1000, "1000B": 1000, "2KiB": 2 << 10, "512MiB": 512 << 20, "1TiB": 1 << 40,
		"off": 0, "": 0, "-1": 0, "1GB": 0, "9223372036854775807": 0, "99999999999TiB": 0,
	} {
		if got := goMemLimit([]byte("A=1\x00GOMEMLIMIT=" + value + "\x00")); got != want {
			t.Errorf("%q gave %d, want %d", value, got, want)
		}
	}
}
