package proc

import (
	"net/netip"
	"path"
	"slices"
	"strings"
)

// A Listing describes a process well enough to pick it out from others.
type Listing struct {
	Info
	// Name is the program or, for a JVM, its main class or jar.
	Name string
	// JavaVersion is a JVM's, if its installation says.
	JavaVersion string
	RSSBytes    int64
	// Listens has the TCP addresses on which it takes connections, in its own network.
	Listens []netip.AddrPort
}

// Known reports whether it is a Go program or a JVM.
func (i Info) Known() bool { return i.GoVersion != "" || i.JVM }

// javaOptionsWithValue take the next argument, which is then no main class.
var javaOptionsWithValue = []string{
	"-cp", "-classpath", "-p", "--class-path", "--module-path", "--upgrade-module-path", "--add-modules", "--add-opens",
	"--add-exports", "--add-reads", "--patch-module", "--limit-modules", "--enable-native-access", "--source",
}

// javaMain returns the class or file that a java command runs, or "" if that is
// not plain. It must never return another argument, which may be a secret.
func javaMain(arguments []string) string {
	for i := 0; i < len(arguments); i++ {
		switch argument := arguments[i]; {
		case argument == "" || argument[0] == '@': // a file of arguments may have named it
			return ""
		case slices.Contains(javaOptionsWithValue, argument):
			i++
		case strings.HasPrefix(argument, "--module="), argument[0] != '-':
			return path.Base(strings.TrimPrefix(argument, "--module="))
		}
	}
	return ""
}

// namesOfMain are the ways to write a JVM's main class or file.
func namesOfMain(main string) []string {
	if extension := path.Ext(main); extension == ".jar" || extension == ".war" || extension == ".java" {
		return []string{main, strings.TrimSuffix(main, extension)}
	}
	return []string{main, main[strings.LastIndex(main, ".")+1:]}
}
