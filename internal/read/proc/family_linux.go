package proc

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobuild"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

var (
	shells = []string{"sh", "ash", "bash", "dash", "zsh", "ksh", "fish", "busybox"}
	// javaTools are the build tools and compilers that run as "java".
	javaTools = []string{"org.codehaus.plexus.classworlds.", "org.apache.maven.wrapper.", "-Dorg.gradle.appname=", "org.gradle.launcher.", "com.sun.tools.javac."}
)

// Members lists the command and all that it has started, parents first.
func (p *Program) Members() ([]Member, error) {
	var members []Member
	builds := map[int]bool{}
	for _, stat := range descendants(p.helper.cmd.Process.Pid) {
		name := executableName(stat.PID)
		role := roleOf(stat.PID, name)
		if role == RoleOther && builds[stat.PPID] {
			role = RoleTool // a C compiler, say
		}
		builds[stat.PID] = role == RoleTool || role == RoleScript && !slices.Contains(shells, name)
		if !dead(stat.State) {
			members = append(members, Member{stat.PID, role})
		}
	}
	return members, nil
}

// Descendants returns the pids of all that the process has started, but for leakhunt and its helpers.
func (p *Process) Descendants() []int {
	var pids []int
	own := map[int]bool{os.Getpid(): true}
	for _, stat := range descendants(p.info.PID) {
		if own[stat.PID] = own[stat.PID] || own[stat.PPID]; !own[stat.PID] {
			pids = append(pids, stat.PID)
		}
	}
	return pids
}

// MeasureChild returns the size of a process, unless it has ended. It needs no permission.
func MeasureChild(pid int) (snapshot.Child, bool) {
	dir, stat, err := statOf(pid)
	if err != nil || dead(stat.State) {
		return snapshot.Child{}, false
	}
	status, err := dir.NewStatus()
	return snapshot.Child{PID: pid, Program: cmp.Or(executableName(pid), stat.Comm), AnonRSSBytes: int64(status.RssAnon)}, err == nil
}

func roleOf(pid int, name string) Role {
	if slices.Contains(shells, name) {
		return RoleScript
	}
	arguments := readText(procPath(pid, "cmdline"))
	if name == "java" {
		if slices.ContainsFunc(javaTools, func(tool string) bool { return strings.Contains(arguments, "\x00"+tool) }) {
			return RoleScript
		}
		return RoleProgram
	}
	build := gobuild.ReadFile(procPath(pid, "exe"))
	switch {
	case build == nil:
		return RoleOther
	case !strings.HasPrefix(build.Path, "cmd/") || build.Main.Path != "" && build.Main.Path != "cmd":
		return RoleProgram
	case build.Path == "cmd/go" && !strings.Contains(arguments, "\x00run\x00"):
		return RoleScript
	}
	return RoleTool
}
