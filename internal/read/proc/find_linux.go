package proc

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/leakhunt/leakhunt/internal/read/goexe/gobuild"
)

// GoProcesses lists the other Go processes that leakhunt may look at, by pid.
func GoProcesses() []Info { return processes(isGo) }

// Running lists the other processes whose [Info.Program] is program, by pid.
func Running(program string) []Info {
	return processes(func(pid int) bool { return executableName(pid) == program })
}

func processes(wanted func(pid int) bool) []Info {
	all, _ := procfs.AllProcs()
	var found []Info
	for _, dir := range all {
		if dir.PID == os.Getpid() || !wanted(dir.PID) {
			continue
		}
		if p, err := Open(dir.PID); err == nil {
			found = append(found, p.Info())
			p.Close()
		}
	}
	slices.SortFunc(found, func(a, b Info) int { return a.PID - b.PID })
	return found
}

func isGo(pid int) bool { return gobuild.ReadFile(procPath(pid, "exe")) != nil }

// FindListener opens the process that listens on addr: a loopback "host:port",
// or the path of a Unix socket. It neither pauses it nor connects to it. That
// process may be a port-forward or a proxy, rather than the server.
func FindListener(addr string) (*Process, error) {
	sockets, err := listeningSockets(addr)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", addr, ErrNoListener, err)
	}
	owners := ownersOf(sockets)
	if len(owners) > 1 {
		// A supervisor, such as systemd, keeps the sockets that it hands down.
		owners = slices.DeleteFunc(owners, func(pid int) bool { return !isGo(pid) })
	}
	if len(owners) != 1 {
		return nil, fmt.Errorf("%s: %w", addr, ErrNoListener)
	}
	return Open(owners[0])
}

// listeningSockets returns the inodes of the sockets that would take a
// connection to addr.
func listeningSockets(addr string) ([]uint64, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	host, service, err := net.SplitHostPort(addr)
	if err != nil || strings.Contains(addr, "/") {
		return unixSockets(addr), nil
	}
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil {
		return nil, err
	}
	ips := []net.IP{net.ParseIP(host)}
	if host == "" || strings.EqualFold(host, "localhost") || ips[0].IsUnspecified() {
		ips = []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}
	}
	if !ips[0].IsLoopback() {
		return nil, nil
	}
	var exact, wildcard []uint64
	for _, socket := range tcpListeners(fs) {
		switch {
		case socket.LocalPort != port:
		case slices.ContainsFunc(ips, socket.LocalAddr.Equal):
			exact = append(exact, socket.Inode)
		case socket.LocalAddr.Equal(net.IPv6unspecified), socket.LocalAddr.IsUnspecified() && ips[0].To4() != nil:
			wildcard = append(wildcard, socket.Inode)
		}
	}
	if exact != nil {
		return exact, nil
	}
	return wildcard, nil
}

func tcpListeners(fs procfs.FS) procfs.NetTCP {
	v4, _ := fs.NetTCP()  //nolint:staticcheck // Netlink is faster, but sandboxes lack it and this is read once.
	v6, _ := fs.NetTCP6() //nolint:staticcheck // The same. It is missing where IPv6 is off.
	const listening = 0x0a
	var listeners procfs.NetTCP
	for _, socket := range slices.Concat(v4, v6) {
		if socket.St == listening {
			listeners = append(listeners, socket)
		}
	}
	return listeners
}

// socketLink is what a socket's entry in a process's fd folder points at.
func socketLink(inode uint64) string { return fmt.Sprintf("socket:[%d]", inode) }

// unixSockets reads the table itself, since procfs cuts paths at a space.
func unixSockets(path string) []uint64 {
	const flagsField, inodeField, listening = 3, 6, "00010000"
	file, _ := os.Stat(path)
	var inodes []uint64
	for line := range strings.Lines(readText("/proc/net/unix")) {
		fields := strings.Fields(line)
		if len(fields) <= inodeField+1 || fields[flagsField] != listening {
			continue
		}
		_, bound, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "+fields[inodeField]+" ")
		if bound != path && !sameSocketFile(bound, file) {
			continue
		}
		if inode, err := strconv.ParseUint(fields[inodeField], 10, 64); err == nil {
			inodes = append(inodes, inode)
		}
	}
	return inodes
}

func sameSocketFile(path string, file os.FileInfo) bool {
	if file == nil || !filepath.IsAbs(path) {
		return false
	}
	other, err := os.Stat(path)
	return err == nil && os.SameFile(file, other)
}

func ownersOf(sockets []uint64) []int {
	if len(sockets) == 0 {
		return nil
	}
	links := make(map[string]bool)
	for _, inode := range sockets {
		links[socketLink(inode)] = true
	}
	all, _ := procfs.AllProcs()
	var owners []int
	for _, dir := range all {
		targets, _ := dir.FileDescriptorTargets() // Other users' are hidden.
		if slices.ContainsFunc(targets, func(target string) bool { return links[target] }) {
			owners = append(owners, dir.PID)
		}
	}
	return owners
}
