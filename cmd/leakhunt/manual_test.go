package main

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func TestTheManualGivesTheRealDefaults(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for section := range strings.SplitSeq(string(manual), "\n## ") {
		name, _, _ := strings.Cut(section, "\n")
		cmd, _, _ := newRootCommand().Find([]string{name})
		for _, row := range regexp.MustCompile("--([a-z-]+)` \\| (\\d\\S*) \\|").FindAllStringSubmatch(section, -1) {
			checked++
			flag := cmd.Flags().Lookup(row[1])
			if d, err := time.ParseDuration(row[2]); flag == nil || flag.DefValue != row[2] && (err != nil || flag.DefValue != d.String()) {
				t.Errorf("%s --%s is said to default to %s, and is %+v", name, row[1], row[2], flag)
			}
		}
	}
	if checked < 10 {
		t.Errorf("only %d defaults were found", checked)
	}
}

func TestMessagesNameOnlyFlagsThatExist(t *testing.T) {
	known := strings.Fields("help target profile cap-add raw") // Cobra's, kubectl's, docker's and jeprof's
	for _, cmd := range newRootCommand().Commands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	}
	flagName := regexp.MustCompile("[ \"`(]--([a-z]+(?:-[a-z]+)*)")
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "testdata" || entry.Name() == "fleettest" || strings.HasSuffix(filepath.ToSlash(path), "internal/dev")) {
			return fs.SkipDir
		}
		if strings.HasSuffix(filepath.ToSlash(path), "proc/list.go") { // it has java's
			return err
		}
		if strings.HasSuffix(filepath.ToSlash(path), "pod/kubectl.go") { // it has kubectl's
			return err
		}
		for _, match := range flagName.FindAllStringSubmatch(stringsOf(path), -1) {
			if !slices.Contains(known, match[1]) {
				t.Errorf("%s names --%s", path, match[1])
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// stringsOf returns the string literals of a Go file that is not a test.
func stringsOf(path string) string {
	if filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
		return ""
	}
	source, _ := os.ReadFile(path)
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
	var text strings.Builder
	for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
		if kind == token.STRING {
			text.WriteString(literal)
		}
	}
	return text.String()
}
