package attach

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

var errDisabled = errors.New("it runs with -XX:+DisableAttachMechanism, so it takes no commands; start it without that option")

// checkAttachEnabled goes by what the JVM says of itself, and failing that by its options.
func (vm *jvm) checkAttachEnabled(c counters) error {
	// The first digit says whether it can be attached to.
	if capabilities := c.digits("sun.rt.jvmCapabilities"); capabilities != "" {
		if capabilities[0] == '0' {
			return errDisabled
		}
		return nil
	}
	options, err := vm.options()
	if err != nil {
		return fmt.Errorf("it is not known whether it takes commands, since %w and it shares no performance counters; "+
			"start it with -XX:+StartAttachListener", err)
	}
	if all := disableOption.FindAllString(options, -1); len(all) > 0 && all[len(all)-1][0] == '+' {
		return errDisabled
	}
	return nil
}

// counters is the file of performance counters that a JVM shares, unless it is told not to.
type counters string

var countersMapping = regexp.MustCompile(`(?m)/(hsperfdata_[^/\n]+/\d+)$`)

// counters goes by the JVM's mappings, since an earlier process may have left a file of the same name.
func (vm *jvm) counters(maps string) counters {
	for _, match := range countersMapping.FindAllStringSubmatch(maps, -1) {
		if path.Base(match[1]) == strconv.Itoa(vm.InnerPID) {
			text, _ := readRegular(vm.tmp.OpenFile, match[1])
			return counters(text)
		}
	}
	return ""
}

// digits returns those that start a counter of text. Its value follows its name, after padding.
func (c counters) digits(name string) string {
	_, rest, _ := strings.Cut(string(c), name+"\x00")
	value := strings.TrimLeft(rest, "\x00")
	return value[:len(value)-len(strings.TrimLeft(value, "0123456789"))]
}

// release returns the JDK's number: 1 up to JDK 8, and zero if it is not known.
func (c counters) release() int {
	release, _ := strconv.Atoi(c.digits("java.property.java.vm.specification.version"))
	return release
}

var (
	// A file of flags has them without "-XX:".
	disableOption = regexp.MustCompile(`[+-]DisableAttachMechanism`)
	optionsFile   = regexp.MustCompile(`(?:^|[\s\x00])["']?(?:@|-XX:Flags=|-XX:VMOptionsFile=)([^\s\x00"'@][^\s\x00"']*)`)
)

// options returns the text of all the JVM's options, with those that override others last.
func (vm *jvm) options() (string, error) {
	if vm.Program != "java" {
		return "", errors.New("its options are set by the program that embeds it")
	}
	environment, err := os.ReadFile(vm.path("environ"))
	if err != nil {
		return "", errors.New("its environment cannot be read")
	}
	settings := strings.Split(string(environment), "\x00")
	variable := func(name string) string {
		if i := slices.IndexFunc(settings, func(s string) bool { return strings.HasPrefix(s, name+"=") }); i >= 0 {
			return settings[i][len(name)+1:]
		}
		return ""
	}
	sources := []string{variable("JAVA_TOOL_OPTIONS"), variable("JDK_JAVA_OPTIONS"), vm.read("cmdline"), variable("_JAVA_OPTIONS")}
	// An argument file may name a file of options, and that a file of flags.
	const mostNestedFiles = 3
	return vm.withFiles(strings.Join(sources, " "), mostNestedFiles)
}

// withFiles puts the text of each file that the options name in the place of its name.
func (vm *jvm) withFiles(options string, depth int) (expanded string, err error) {
	if depth == 0 {
		return options, nil
	}
	expanded = optionsFile.ReplaceAllStringFunc(options, func(option string) string {
		name, folder := optionsFile.FindStringSubmatch(option)[1], "cwd/"
		if path.IsAbs(name) {
			folder = "root"
		}
		text, readErr := readRegular(os.OpenFile, vm.path(folder+name))
		if readErr != nil {
			err = fmt.Errorf("its options in %s cannot be read", name)
		}
		return " " + text + " "
	})
	if err != nil {
		return "", err
	}
	return vm.withFiles(expanded, depth-1)
}

// readRegular reads a file that the JVM's user controls, and so may be a pipe or have no end.
func readRegular(open func(string, int, os.FileMode) (*os.File, error), name string) (string, error) {
	const mostBytes = 2 << 20 // the most that -XX:PerfDataMemorySize allows
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", name)
	}
	text, err := io.ReadAll(io.LimitReader(file, mostBytes))
	return string(text), err
}
