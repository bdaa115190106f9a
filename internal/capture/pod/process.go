package pod

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// wanted tells the agent which process to read.
type wanted struct {
	// Name is a pid or a name. Without one, it is the container's only Go or Java program.
	Name        string
	ContainerID string
	// SeesOthers is set if the processes of other containers are in sight too.
	SeesOthers bool
}

func (w wanted) open() (*proc.Process, error) {
	if pid, err := strconv.Atoi(w.Name); err == nil {
		return proc.Open(pid)
	}
	listed, err := proc.List(w.Name)
	if err != nil {
		return nil, err
	}
	pid, err := w.choose(listed, w.isInContainer)
	if err != nil {
		return nil, err
	}
	return proc.Open(pid)
}

// isInContainer relies on runtimes naming a container's cgroup after its id.
func (w wanted) isInContainer(pid int) bool {
	_, id, _ := strings.Cut(w.ContainerID, "://")
	cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	return id != "" && strings.Contains(string(cgroups), id)
}

// choose never picks among several, since the process is about to be paused.
func (w wanted) choose(listed []proc.Listing, isInContainer func(pid int) bool) (int, error) {
	// A script that starts a program often has its name.
	listed = slices.DeleteFunc(slices.Clone(listed), func(l proc.Listing) bool { return !l.Known() && !l.ProgramIsGuess })
	found := slices.DeleteFunc(slices.Clone(listed), func(l proc.Listing) bool { return !isInContainer(l.PID) })
	if len(found) == 0 && w.Name != "" && !w.SeesOthers {
		found = listed // A sandbox may show no cgroups.
	}
	switch {
	case len(found) == 1:
		return found[0].PID, nil
	case len(found) > 1:
		return 0, fmt.Errorf("the container runs several programs; choose with --pid from %s", describe(found))
	case w.Name != "":
		return 0, fmt.Errorf("no Go or Java program in the container is called %q; leave out --pid, or choose another container with -c", w.Name)
	case len(listed) > 0:
		return 0, fmt.Errorf("no Go or Java program is known to be the container's; choose another with -c, or with --pid from %s", describe(listed))
	}
	return 0, errors.New("the container runs no Go or Java program; choose another with -c")
}

func describe(listed []proc.Listing) string {
	const most = 10
	var names []string
	for _, l := range listed[:min(len(listed), most)] {
		names = append(names, fmt.Sprintf("%d (%s, %s)", l.PID, l.Name, units.Bytes(l.RSSBytes)))
	}
	if len(listed) > most {
		names = append(names, fmt.Sprintf("and %d more", len(listed)-most))
	}
	return strings.Join(names, ", ")
}
