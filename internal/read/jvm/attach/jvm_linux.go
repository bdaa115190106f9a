package attach

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// A jvm is a JVM as /proc shows it.
type jvm struct {
	proc.Info
	process *proc.Process
	// tmp is its own /tmp, which in a container is not leakhunt's. HotSpot ignores TMPDIR.
	tmp *os.Root
}

func open(process *proc.Process) (*jvm, error) {
	if err := process.Err(); err != nil {
		return nil, err
	}
	vm := &jvm{Info: process.Info(), process: process}
	if os.Geteuid() != 0 && !vm.HasOurIDs() {
		return nil, fmt.Errorf("it takes commands only from user %d in group %d; run leakhunt as that user, or with sudo", vm.UID, vm.GID)
	}
	var err error
	if vm.tmp, err = vm.openTmp(); err != nil {
		return nil, fmt.Errorf("its /tmp cannot be reached (%w); give it one, and run leakhunt as its user", errors.Unwrap(err))
	}
	return vm, nil
}

// openTmp follows no link out of another file system's root, where it would lead into ours.
func (vm *jvm) openTmp() (*os.Root, error) {
	root, err := os.OpenRoot(vm.path("root"))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	theirs, _ := root.Stat(".")
	if ours, _ := os.Stat("/"); os.SameFile(ours, theirs) {
		return os.OpenRoot(vm.path("root/tmp"))
	}
	return root.OpenRoot("tmp")
}

func (vm *jvm) close() { _ = vm.tmp.Close() }

func (vm *jvm) path(name string) string { return fmt.Sprintf("/proc/%d/%s", vm.PID, name) }

// read returns one of its files in /proc, or nothing.
func (vm *jvm) read(name string) string {
	text, _ := os.ReadFile(vm.path(name))
	return string(text)
}

var (
	caughtSignals = regexp.MustCompile(`SigCgt:\s*([0-9a-f]{16})`)
	stoppedState  = regexp.MustCompile(`(?m)^State:\s*[Tt]`)
)

func (vm *jvm) checkRunning() error {
	if stoppedState.MatchString(vm.read("status")) {
		return errors.New("it is stopped, so it cannot dump its heap; continue it with kill -CONT, or detach its debugger")
	}
	return vm.process.Err()
}

func (vm *jvm) catchesSIGQUIT() bool {
	match := caughtSignals.FindStringSubmatch(vm.read("status"))
	if match == nil {
		return false
	}
	mask, _ := strconv.ParseUint(match[1], 16, 64)
	return mask>>(syscall.SIGQUIT-1)&1 != 0
}

// HotSpot's threads, by the 15 bytes of their names that the kernel keeps.
const vmThread, signalThread, listenerThread = "VM Thread", "Signal Dispatch", "Attach Listener"

func (vm *jvm) threadNames() map[string]bool {
	names := map[string]bool{}
	files, _ := filepath.Glob(vm.path("task/*/comm"))
	for _, file := range files {
		name, _ := os.ReadFile(file)
		names[strings.TrimSpace(string(name))] = true
	}
	return names
}

// A notYet is an obstacle that passes if the JVM is only starting.
type notYet string

func (e notYet) Error() string { return string(e) }

// firstReopeningJDK is the first release that makes its socket again once that has been deleted.
const firstReopeningJDK = 14

// obstacleToSignal returns nil if SIGQUIT would do nothing but start the listener.
func (vm *jvm) obstacleToSignal() error {
	maps, threads := vm.read("maps"), vm.threadNames()
	// JDK 8 may not name its threads. Then only its age says that it has started.
	hasStarted := threads[signalThread] || !threads[vmThread] && time.Since(vm.StartTime) > startTime
	switch {
	case strings.Contains(maps, "/libj9vm"):
		return errors.New("it is an OpenJ9 JVM, and only HotSpot's heap can be read; " +
			"give a series of class histograms from: jcmd PID GC.class_histogram")
	case !strings.Contains(maps, "/libjvm.so"):
		return notYet("it has not loaded a JVM; give the pid of the process that has")
	case !hasStarted || !vm.catchesSIGQUIT():
		return notYet("it has no attach socket, and is not ready for the SIGQUIT that asks for one; " +
			"try again once it has started, or start it without -Xrs and -XX:+DisableAttachMechanism")
	}
	counters := vm.counters(maps)
	if threads[listenerThread] && counters.release() < firstReopeningJDK {
		return notYet(fmt.Sprintf("its attach socket /tmp/.java_pid%d was deleted, and it may not make another; "+
			"restart it, and keep cleaners of /tmp away from that file", vm.InnerPID))
	}
	return vm.checkAttachEnabled(counters)
}
