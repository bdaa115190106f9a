// Package gobuild reads what a Go executable says about its own build.
package gobuild

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
)

// Read returns nil if exe is not a Go program.
func Read(exe io.ReaderAt) *debug.BuildInfo {
	if info, err := buildinfo.Read(exe); err == nil {
		return info
	}
	// Package buildinfo is misled by the headers that patchelf leaves, as in
	// conda's and Nix's builds. The section itself is whole.
	file, err := elf.NewFile(exe)
	if err != nil {
		return nil
	}
	section := file.Section(".go.buildinfo")
	if section == nil || section.Type == elf.SHT_NOBITS {
		return nil
	}
	const maxBytes = 1 << 20
	data, _ := io.ReadAll(io.LimitReader(section.Open(), maxBytes)) // a short read fails in parse
	return parse(data)
}

// ReadFile is [Read] for a path. It returns nil too if the file cannot be opened.
func ReadFile(path string) *debug.BuildInfo {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	return Read(file)
}

// parse reads a header, the Go version, and the modules between two sentinels.
func parse(section []byte) *debug.BuildInfo {
	const magic, headerBytes, sentinelBytes = "\xff Go buildinf:\x08\x02", 32, 16
	if len(section) < headerBytes || !bytes.HasPrefix(section, []byte(magic)) {
		return nil
	}
	goVersion, rest := cutString(section[headerBytes:])
	info := &debug.BuildInfo{}
	if modules, _ := cutString(rest); len(modules) > 2*sentinelBytes {
		if parsed, err := debug.ParseBuildInfo(modules[sentinelBytes : len(modules)-sentinelBytes]); err == nil {
			info = parsed
		}
	}
	info.GoVersion = goVersion
	return info
}

// cutString takes a string that has its length in front. It is empty if data is cut short.
func cutString(data []byte) (text string, rest []byte) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return "", nil
	}
	return string(data[n:][:length]), data[n:][length:]
}

// untagged matches the version that Go makes up for a commit with no tag before it.
var untagged = regexp.MustCompile(`^v\d+\.0\.0-\d{14}-([0-9a-f]{12})`)

// linkedVersion matches a release's number that the linker was told to put into a variable named for it.
var linkedVersion = regexp.MustCompile(`(?i)\.(?:git|app|build|release)?version=(v?\d+\.\d+(?:\.\d+)?(?:[-+][\w.+-]{1,24})?)(?:["'\s]|$)`)

// Version returns the program's own version or, without one, its commit. It is
// empty if the build recorded neither.
func Version(info *debug.BuildInfo) string {
	version := info.Main.Version
	isRecorded := version != "" && version != "(devel)"
	if isRecorded && !untagged.MatchString(version) {
		return version
	}
	for _, s := range info.Settings {
		if match := linkedVersion.FindStringSubmatch(s.Value); s.Key == "-ldflags" && match != nil {
			return match[1]
		}
	}
	if isRecorded {
		return untagged.ReplaceAllString(version, "$1")
	}
	const shortCommit = 12
	if i := slices.IndexFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Key == "vcs.revision" }); i >= 0 {
		commit := info.Settings[i].Value
		return commit[:min(len(commit), shortCommit)]
	}
	return ""
}
