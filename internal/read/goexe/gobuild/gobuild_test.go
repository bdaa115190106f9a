package gobuild

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"encoding/binary"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

func TestAProgramWithMisleadingSegmentsIsStillGo(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs an ELF file")
	}
	exe, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	// Shift every segment's place in the file, and leave the sections right.
	var header elf.Header64
	if _, err := binary.Decode(exe, binary.LittleEndian, &header); err != nil {
		t.Fatal(err)
	}
	for i := range uint64(header.Phnum) {
		const offsetField = 8
		binary.LittleEndian.PutUint64(exe[header.Phoff+i*uint64(header.Phentsize)+offsetField:], 0)
	}
	if _, err := buildinfo.Read(bytes.NewReader(exe)); err == nil {
		t.Fatal("package buildinfo was not misled, so this tests nothing")
	}
	info := Read(bytes.NewReader(exe))
	if info == nil || info.GoVersion != runtime.Version() || info.Main.Path != "github.com/leakhunt/leakhunt" {
		t.Errorf("got %+v", info)
	}
	if info := Read(strings.NewReader("#!/bin/sh\n")); info != nil {
		t.Errorf("a script is Go: %+v", info)
	}
}

func TestVersionPrefersATagToACommit(t *testing.T) {
	commit := []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef0123"}}
	for _, c := range []struct {
		version  string
		settings []debug.BuildSetting
		want     string
	}{
		{"v3.5.0", commit, "v3.5.0"},
		{"v0.0.0-20260102150405-abcdefabcdef+dirty", commit, "abcdefabcdef+dirty"},
		{"(devel)", commit, "0123456789ab"},
		{"(devel)", append(commit, debug.BuildSetting{Key: "-ldflags", Value: `-X "main.MakeVersion=4.4" -X "main.Version=1.25.5"`}), "1.25.5"},
		{"(devel)", nil, ""},
	} {
		if got := Version(&debug.BuildInfo{Main: debug.Module{Version: c.version}, Settings: c.settings}); got != c.want {
			t.Errorf("%s: got %q, want %q", c.version, got, c.want)
		}
	}
}
