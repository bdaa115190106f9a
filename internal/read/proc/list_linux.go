package proc

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/prometheus/procfs"
)

// List describes the other processes that go by a name, by pid. With no name it
// describes every one that is, or may be, a Go program or a JVM. It pauses nothing,
// and connects to nothing.
func List(name string) ([]Listing, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	var found []Listing
	for _, dir := range all {
		stat, err := dir.Stat()
		if err != nil || dir.PID == os.Getpid() || stat.Flags&flagKernelThread != 0 {
			continue
		}
		// The kernel's name is that of the link by which a program was started.
		names := []string{executableName(dir.PID), stat.Comm}
		main := ""
		if cmp.Or(names...) == "java" {
			if line, _ := dir.CmdLine(); len(line) > 0 {
				main = javaMain(line[1:])
			}
		}
		if name != "" && !slices.Contains(names, name) && !slices.Contains(namesOfMain(main), name) {
			continue
		}
		p, err := Open(dir.PID)
		if err != nil {
			continue // it has ended
		}
		if name != "" || p.info.Known() || p.info.ProgramIsGuess {
			found = append(found, p.listing(main))
		}
		p.Close()
	}
	slices.SortFunc(found, func(a, b Listing) int { return a.PID - b.PID })
	return found, nil
}

func (p *Process) listing(javaMain string) Listing {
	memory, _ := p.Memory() // zero stands for unknown
	l := Listing{Info: p.info, Name: cmp.Or(javaMain, p.info.Program), RSSBytes: memory.RSSBytes, Listens: p.listens()}
	if p.info.JVM {
		l.JavaVersion = p.javaVersion()
	}
	return l
}

var javaRelease = regexp.MustCompile(`(?m)^JAVA_VERSION="(.+)"`)

// javaVersion reads the file "release", which lies beside the folder bin.
func (p *Process) javaVersion() string {
	exe, err := p.dir.Executable()
	if err != nil {
		return ""
	}
	release := procPath(p.info.PID, "root", filepath.Dir(filepath.Dir(exe)), "release")
	if info, err := os.Stat(release); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if match := javaRelease.FindStringSubmatch(readText(release)); match != nil {
		return match[1]
	}
	return ""
}

func (p *Process) listens() []netip.AddrPort {
	files, _ := p.dir.FileDescriptorTargets() // Other users' are hidden.
	// Its own folder has the tables of its own network, which differs in a container.
	own, err := procfs.NewFS(procPath(p.info.PID))
	if err != nil || len(files) == 0 {
		return nil
	}
	var addresses []netip.AddrPort
	for _, socket := range tcpListeners(own) {
		if ip, ok := netip.AddrFromSlice(socket.LocalAddr); ok && slices.Contains(files, socketLink(socket.Inode)) {
			addresses = append(addresses, netip.AddrPortFrom(ip.Unmap(), uint16(socket.LocalPort)))
		}
	}
	slices.SortFunc(addresses, func(a, b netip.AddrPort) int { return cmp.Or(cmp.Compare(a.Port(), b.Port()), a.Compare(b)) })
	return slices.Compact(addresses)
}
