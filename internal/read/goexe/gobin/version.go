package gobin

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// ErrUnsupported is wrapped by the error for a program whose heap cannot be
// read: another language, platform or Go version.
var ErrUnsupported = errors.New("no heap graph for this program")

// A Release is what must be known about one Go version because the binary's own
// descriptors do not say it.
type Release struct {
	// The kinds of runtime.special, or zero where the release has none.
	Finalizer, WeakHandle, Profile, Cleanup uint8
	// CleanupWords is the size of a cleanup, in its special and in the queue.
	CleanupWords uint64
	// CycleWords is the size of a runtime.memRecordCycle.
	CycleWords uint64
	// typesEndWord is the position of etypes in runtime.moduledata.
	typesEndWord uint64
}

const oldestMinor = 22

// releases has one row for each minor version from oldestMinor on.
var releases = []Release{
	{Finalizer: 1, Profile: 2, CycleWords: 4, typesEndWord: 38},                                             // 1.22
	{Finalizer: 1, WeakHandle: 2, Profile: 3, CycleWords: 4, typesEndWord: 38},                              // 1.23
	{Finalizer: 1, WeakHandle: 2, Profile: 3, Cleanup: 6, CleanupWords: 1, CycleWords: 4, typesEndWord: 38}, // 1.24
	{Finalizer: 2, WeakHandle: 3, Profile: 4, Cleanup: 7, CleanupWords: 1, CycleWords: 4, typesEndWord: 38}, // 1.25
	{Finalizer: 2, WeakHandle: 3, Profile: 4, Cleanup: 7, CleanupWords: 3, CycleWords: 4, typesEndWord: 38}, // 1.26
	{Finalizer: 2, WeakHandle: 3, Profile: 4, Cleanup: 7, CleanupWords: 3, CycleWords: 2, typesEndWord: 39}, // 1.27
}

var versionPattern = regexp.MustCompile(`go1\.(\d+)(\.\d+|rc\d+|beta\d+)?`)

// Supports reports whether the heap of this Go version can be read.
func Supports(version string) bool {
	_, _, err := lookupRelease(version)
	return err == nil
}

// lookupRelease takes the version as a binary states it, experiments included,
// and also returns it plain.
func lookupRelease(version string) (Release, string, error) {
	match := versionPattern.FindStringSubmatch(version)
	if match == nil {
		return Release{}, "", fmt.Errorf("%w: its Go version is unknown; build it with a Go release", ErrUnsupported)
	}
	minor, _ := strconv.Atoi(match[1]) // out of range reads as too new
	newestMinor := oldestMinor + len(releases) - 1
	var problem string
	switch {
	case minor < oldestMinor:
		problem = fmt.Sprintf("; rebuild it with Go 1.%d or later", oldestMinor)
	case minor > newestMinor:
		problem = fmt.Sprintf(" and this leakhunt reads up to Go 1.%d; update leakhunt", newestMinor)
	case strings.Contains(version, "noallocheaders"):
		problem = " and GOEXPERIMENT=noallocheaders; rebuild it without"
	default:
		return releases[minor-oldestMinor], match[0], nil
	}
	return Release{}, "", fmt.Errorf("%w: it was built with %s%s", ErrUnsupported, match[0], problem)
}
