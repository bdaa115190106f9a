package main

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// readmeCommands returns the lines of the README's shell blocks.
func readmeCommands(t *testing.T) []string {
	t.Helper()
	text, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	var commands []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		for line := range strings.Lines(block[1]) {
			command, _, _ := strings.Cut(line, "#")
			commands = append(commands, strings.TrimSpace(command))
		}
	}
	return commands
}

func TestTheReadmesFirstCommandFindsTheThreeLeaks(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	words := strings.Fields(readmeCommands(t)[0])
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir = "../.."
	output, err := cmd.Output()
	if err != nil || !strings.HasPrefix(string(output), "LEAK  3 suspects") {
		t.Fatalf("%v:\n%s", err, output)
	}
	for kind, holder := range map[string]string{
		"Retained listeners": "pipeline.Client.listeners",
		"Unbounded channel":  "pipeline.Channel.queue",
		"Uncommitted bytes":  "pipeline.WriteBatch.data",
	} {
		want := kind + ` +(high|medium) confidence`
		if runtime.GOOS == "linux" && runtime.GOARCH == "amd64" {
			want += `.*\n +held by +` + holder
		} else if kind == "Uncommitted bytes" {
			continue // it takes RSS to see it
		}
		if !regexp.MustCompile(want).Match(output) {
			t.Errorf("no match for %q in:\n%s", want, output)
		}
	}
}

// The examples run against the practice pipeline, with shorter captures.
func TestTheReadmesOtherCommandsRun(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the examples read a heap graph")
	}
	url, pid := startRepro(t, "--serve").address(t)
	here := strings.NewReplacer("localhost:6060", url, "4242", strconv.Itoa(pid), "./soak-test", "leakhunt repro --serve")
	dir, ran := t.TempDir(), 0
	for _, line := range readmeCommands(t)[1:] {
		words := strings.Fields(here.Replace(line))
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Dir = dir
		switch {
		case line == "go test ./...":
			continue // that is this
		case words[0] == "go":
			cmd.Dir, cmd.Env = "../..", append(os.Environ(), "GOBIN="+t.TempDir())
		case words[1] == "capture":
			cmd.Args = append([]string{"leakhunt", "capture", "-n", "2", "--interval", "100ms"}, words[2:]...)
		}
		output, err := cmd.CombinedOutput()
		// Two snapshots may or may not satisfy a gate.
		if status := exitStatus(err); status != statusDone && (!strings.Contains(line, "--fail-on") || status < statusGateMet) {
			t.Errorf("%s: %v\n%s", line, err, output)
		}
		ran++
	}
	if ran < 5 {
		t.Errorf("only %d commands were found", ran)
	}
}
