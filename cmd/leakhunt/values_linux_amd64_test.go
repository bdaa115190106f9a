package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// wantSecretOnlyInReports captures with --show-values. Every report must have the secret, or the
// search of the folder would prove nothing.
func wantSecretOnlyInReports(t *testing.T, flags string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	output := runIn(t, dir, strings.Fields("leakhunt capture --show-values -o saved --report r.html --report r.md --report r.json "+flags)...)
	if !strings.Contains(output, secret) || !strings.Contains(output, "holds application data") {
		t.Errorf("the report lacks the values, or does not say that it has them:\n%s", output)
	}
	wantNote(t, readReport(t, filepath.Join(dir, "r.json")), "application-data", "secrets")
	mustSucceed(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(path)
			if isReport := filepath.Dir(path) == dir; holdsSecret(t, content) != isReport {
				t.Errorf("%s: holding the secret should be %t", path, isReport)
			}
		}
		return err
	}))
	output = runIn(t, dir, "leakhunt", "analyze", "saved", "--show-values")
	if holdsSecret(t, []byte(output)) || !strings.Contains(output, "No values are shown") {
		t.Errorf("the folder gives values, or does not say that it has none:\n%s", output)
	}
	return dir
}

func wantValuesOfFile(t *testing.T, dir, file string, wanted ...string) {
	t.Helper()
	if holdsSecret(t, []byte(runIn(t, dir, "leakhunt", "inspect", file, "--format", "json"))) {
		t.Error("inspect shows the secret without the flag")
	}
	output := runIn(t, dir, "leakhunt", "inspect", file, "--show-values")
	for _, want := range append(wanted, `"`+secret+`!"`, "holds application data") {
		if !strings.Contains(output, want) {
			t.Errorf("no %s in\n%s", want, output)
		}
	}
}

func TestAGoProgramsValuesReachTheReportsAndNotTheFolder(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	t.Parallel()
	vault := filepath.Join(t.TempDir(), "vault")
	runIn(t, ".", "go", "build", "-o", vault, "./testdata/vault")
	pid, _ := startVault(t, vault)
	dir := wantSecretOnlyInReports(t, "-n 6 --interval 200ms --max-pause 1m --pid "+pid)

	inside := filepath.Join(dir, "next")
	output, err := exec.Command("leakhunt", "capture", "--pid", pid, "--show-values", "-o", inside, "--report", inside+"/sub/../r.md").CombinedOutput()
	if exitStatus(err) != 2 || !strings.Contains(string(output), "in the capture folder") || !isMissing(inside) {
		t.Errorf("a report with values inside the folder: %v, %s", err, output)
	}
	if _, err := exec.LookPath("gcore"); err == nil {
		runIn(t, dir, "gcore", "-o", "core", pid)
		wantValuesOfFile(t, dir, "core."+pid, "Values in main.records")
	}
}

func TestAJVMsValuesReachTheReportsAndNotTheFolder(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	t.Parallel()
	if _, err := exec.LookPath("jcmd"); err != nil {
		t.Skip("needs a JDK")
	}
	classes := t.TempDir()
	runIn(t, ".", "javac", "-d", classes, "testdata/vault/Vault.java")
	pid, _ := startVault(t, "java", "-Xmx256m", "-Dgrow=true", "-cp", classes, "Vault")
	dir := wantSecretOnlyInReports(t, "-n 4 --interval 500ms --pid "+pid)
	if v := readReport(t, filepath.Join(dir, "r.json")).Suspects[0].Values; v == nil || !v.New {
		t.Errorf("the new members were not told from the old: %+v", v)
	}
	pid, peer := startVault(t, "java", "-Xmx64m", "-cp", classes, "Vault") // few enough members to read them all
	runIn(t, dir, "jcmd", pid, "GC.heap_dump", filepath.Join(dir, "vault.hprof"))
	wantValuesOfFile(t, dir, "vault.hprof", "Values in Vault.items", `"`+peer+`"  2 of 500`)
	members := strings.Join(strings.Fields(runIn(t, dir, "leakhunt", "inspect", "vault.hprof", "--show-values", "--format", "json")), "")
	for _, field := range []string{"value.chars", "value.bytes"} { // whole members are not in the text
		if !regexp.MustCompile(regexp.QuoteMeta(field) + `","\w+":"(\\")?` + secret).MatchString(members) {
			t.Errorf("no %s in\n%.3000s", field, members[max(0, strings.Index(members, `"examples"`)):])
		}
	}
}
