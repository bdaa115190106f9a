package main

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/unpack"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

const secret = "s3cr3t-0f-the-target"

// secretDigits start the numbers that the Go vault keeps beside a holder.
const secretDigits = "481516234"

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startVault starts a program of testdata/vault, and returns its first line.
func startVault(t *testing.T, command ...string) (pid, line string) {
	t.Helper()
	cmd := exec.Command(command[0], append(command[1:], secret)...)
	cmd.Env = append(os.Environ(), "PASSWORD="+secret)
	_, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	mustSucceed(t, errors.Join(inErr, outErr, cmd.Start()))
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	mustSucceed(t, err)
	return strconv.Itoa(cmd.Process.Pid), strings.TrimSpace(line)
}

// runIn runs a command in dir, and returns all that it printed.
func runIn(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

func get(t *testing.T, url string) []byte {
	t.Helper()
	reply, err := http.Get(url)
	mustSucceed(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	mustSucceed(t, err)
	return body
}

func readReport(t *testing.T, file string) analyze.Result {
	t.Helper()
	text, err := os.ReadFile(file)
	mustSucceed(t, err)
	return resultOf(t, string(text))
}

func wantNote(t *testing.T, r analyze.Result, code, phrase string) {
	t.Helper()
	if !slices.ContainsFunc(r.Notes, func(n analyze.Note) bool { return n.Code == code && strings.Contains(n.Message, phrase) }) {
		t.Errorf("no %s note with %q among %v", code, phrase, r.Notes)
	}
}

// holdsSecret also looks through compression, and for the usual encodings.
func holdsSecret(t *testing.T, content []byte) bool {
	t.Helper()
	plain, err := unpack.NewReader(bytes.NewReader(content), 1<<30)
	mustSucceed(t, err)
	content, err = io.ReadAll(plain)
	mustSucceed(t, err)
	start := []byte(secret[:6])
	return slices.ContainsFunc([]string{string(start), hex.EncodeToString(start), base64.StdEncoding.EncodeToString(start), secretDigits},
		func(form string) bool { return bytes.Contains(content, []byte(form)) })
}

// wantNoSecret runs each command line, then searches all that was printed or
// written. Every report must name the holder, which shows that it saw the heap.
func wantNoSecret(t *testing.T, holder string, lines ...string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for i, line := range append(lines, "inspect saved --format json", "inspect saved") {
		if !strings.HasPrefix(line, "inspect") {
			line += fmt.Sprintf(" --report %[1]d.html --report %[1]d.md --report %[1]d.json", i)
		}
		output := runIn(t, dir, strings.Fields("leakhunt "+line)...)
		if holdsSecret(t, []byte(output)) || !strings.Contains(output, holder) {
			t.Errorf("%s prints the secret, or lacks %s:\n%s", line, holder, output)
		}
	}
	mustSucceed(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		if info, err := entry.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
		if content, _ := os.ReadFile(path); holdsSecret(t, content) {
			t.Errorf("%s holds the secret", path)
		}
		return nil
	}))
	return dir
}

func TestAJVMsSecretReachesNoFileOrReport(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	t.Parallel()
	if _, err := exec.LookPath("javac"); err != nil {
		t.Skip("needs a JDK")
	}
	classes := t.TempDir()
	runIn(t, ".", "javac", "-d", classes, "testdata/vault/Vault.java")
	pid, _ := startVault(t, "java", "-Xmx64m", "-Dpassword="+secret, "-cp", classes, "Vault")
	wantNoSecret(t, "Vault.items", "capture -n 1 -o saved --pid "+pid)
}

func TestALiveGoProcess(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	t.Parallel()
	vault := filepath.Join(t.TempDir(), "vault")
	runIn(t, ".", "go", "build", "-o", vault, "./testdata/vault")
	for name, test := range map[string]func(t *testing.T, pid, url string){
		"gives its secret to no file or report":      testSecret,
		"gives only a limit, of its numbers":         testSecretNumbers,
		"has a graph that is saved whole":            testSavedGraph,
		"outlives a full disk":                       testFullDisk,
		"outlives closed output":                     testClosedOutput,
		"is reported on after an exec":               testExec,
		"is watched by one run a folder, to the end": testOneWatch,
	} {
		t.Run(name, func(t *testing.T) {
			pid, address := startVault(t, vault)
			test(t, pid, "http://"+address)
			if status, _ := os.ReadFile("/proc/" + pid + "/status"); !bytes.Contains(status, []byte("TracerPid:\t0\n")) || bytes.Contains(status, []byte("State:\tT")) {
				t.Errorf("the target is left as\n%s", status)
			}
		})
	}
}

const briefly = " --interval 1ms --max-pause 1m "

func testSecret(t *testing.T, pid, url string) {
	for _, route := range []string{"/metrics", "/debug/vars", "/debug/pprof/cmdline", "/debug/pprof/goroutine"} {
		if !holdsSecret(t, get(t, url+route)) {
			t.Errorf("%s does not give the secret away, so it tests nothing", route)
		}
	}
	wantNoSecret(t, "main.",
		"capture -n 2 -o saved"+briefly+url+" --pid "+pid, "capture -n 2 -o alone"+briefly+"--pid "+pid, "diff saved alone",
		"analyze saved "+url+"/debug/pprof/goroutine?debug=1 "+url+"/debug/pprof/goroutine?debug=2")
}

// The capture is long enough to look closely at what grows, and so to read the integers
// of its owner, for limits, and of its members, for times to expire.
func testSecretNumbers(t *testing.T, pid, _ string) {
	saved := filepath.Join(wantNoSecret(t, "main.", "capture -n 12 -o saved --interval 300ms --max-pause 1m --pid "+pid), "saved")
	snapshots, err := snapfile.Open(saved, snapfile.Limits{})
	mustSucceed(t, err)
	want := snapshot.Quantity{Kind: snapshot.QuantityField, Name: "main.drawer.max", Value: 7_654_321}
	hasLimit := func(m snapshot.Mechanism) bool { return len(m.Limits) == 1 && m.Limits[0].Max == want }
	hasExpiry := func(s snapshot.Schedule) bool { return s.Expiry != nil }
	for _, s := range snapshots {
		if s.Graph != nil && slices.ContainsFunc(s.Graph.Mechanisms, hasLimit) && slices.ContainsFunc(s.Graph.Schedules, hasExpiry) {
			return
		}
	}
	t.Errorf("no snapshot has just the limit %v and the notes' expiry, so the numbers beside them may not have been looked at", want)
}

// The target also starts and ends threads all the time.
func testSavedGraph(t *testing.T, pid, _ string) {
	dir := t.TempDir()
	source, err := filepath.Abs("testdata") // only a live process shows where its own is
	mustSucceed(t, err)
	runIn(t, dir, append(strings.Fields("leakhunt capture -n 6 -o saved --report live.html"+briefly+"--pid "+pid), "--source-root", source)...)
	runIn(t, dir, "leakhunt", "analyze", "saved", "--report", "saved.html", "--source-root", source)
	runIn(t, dir, "diff", "live.html", "saved.html")
	snapshots, err := snapfile.Open(filepath.Join(dir, "saved"), snapfile.Limits{})
	mustSucceed(t, err)
	for _, s := range snapshots {
		if s.Graph == nil || s.Graph.Approximate {
			t.Fatalf("%s has no exact graph: %v", s.Source, s.Notes)
		}
	}
	data, err := os.ReadFile(filepath.Join(dir, "saved", "0006", "holders.pb.gz"))
	mustSucceed(t, err)
	holders, err := pprof.ParseData(data)
	mustSucceed(t, err)
	var total int64
	for _, sample := range holders.Sample {
		total += sample.Value[1]
	}
	if want := snapshots[5].Graph.ReachableBytes; total < want || !strings.Contains(holders.String(), "main.records") {
		t.Errorf("pprof finds %d of %d bytes, or no main.records", total, want)
	}
}

func testFullDisk(t *testing.T, pid, _ string) {
	dir := t.TempDir()
	mustSucceed(t, os.Mkdir(filepath.Join(dir, "disk"), 0o700))
	// The mount is private to the shell, and ends with it.
	const mount = "mount -t tmpfs -o size=256k none disk"
	try := exec.Command("unshare", "--mount", "sh", "-c", mount)
	if try.Dir = dir; try.Run() != nil {
		t.Skip("needs leave to mount a tmpfs")
	}
	output := runIn(t, dir, "unshare", "--mount", "sh", "-ec", mount+`
		echo earlier > disk/old.html
		leakhunt capture -n 14 -o disk/saved --report live.json`+briefly+"--pid "+pid+`
		leakhunt analyze disk/saved --report saved.json
		cat /dev/zero > disk/rest || true
		leakhunt analyze disk/saved --report disk/old.html || echo report: $? $(cat disk/old.html)
		leakhunt capture -o disk/next --pid `+pid+` || echo capture: $? $(ls -A disk)`)
	live, saved := readReport(t, filepath.Join(dir, "live.json")), readReport(t, filepath.Join(dir, "saved.json"))
	wantNote(t, live, "not-saved", "no space left")
	if len(live.Snapshots) != 14 || len(saved.Snapshots) >= 14 || !strings.Contains(output, "report: 1 earlier\n") || !strings.Contains(output, "capture: 1 old.html rest saved\n") {
		t.Errorf("%d snapshots reported and %d saved:\n%s", len(live.Snapshots), len(saved.Snapshots), output)
	}
}

func testClosedOutput(t *testing.T, pid, _ string) {
	r, w, err := os.Pipe()
	mustSucceed(t, errors.Join(err, r.Close()))
	defer w.Close()
	cmd := exec.Command("leakhunt", strings.Fields("capture -n 3 --report r.json"+briefly+"--pid "+pid)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), w, w
	mustSucceed(t, cmd.Run())
	if r := readReport(t, filepath.Join(cmd.Dir, "r.json")); len(r.Snapshots) != 3 {
		t.Errorf("%d snapshots", len(r.Snapshots))
	}
}

// startUntilSnapshot starts leakhunt, and waits for its first snapshot.
func startUntilSnapshot(t *testing.T, line string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command("leakhunt", strings.Fields(line+" -o saved --report r.json --interval 50ms --max-pause 1m")...)
	cmd.Dir = t.TempDir()
	stderr, err := cmd.StderrPipe()
	mustSucceed(t, errors.Join(err, cmd.Start()))
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.Contains(lines.Text(), "  heap ") {
			mustSucceed(t, stderr.Close())
			return cmd
		}
	}
	t.Fatal("it took no snapshot")
	return nil
}

func testExec(t *testing.T, pid, url string) {
	cmd := startUntilSnapshot(t, "capture -n 10000 --pid "+pid)
	if reply, err := http.Get(url + "/exec"); err == nil {
		reply.Body.Close()
	}
	mustSucceed(t, cmd.Wait())
	wantNote(t, readReport(t, filepath.Join(cmd.Dir, "r.json")), "target-exited", pid)
}

func testOneWatch(t *testing.T, pid, url string) {
	first := startUntilSnapshot(t, "watch --pid "+pid)
	for _, command := range []string{"watch", "capture"} {
		output, err := exec.Command("leakhunt", command, url, "-o", filepath.Join(first.Dir, "saved")).CombinedOutput()
		if exitStatus(err) != statusFailed || !strings.Contains(string(output), "choose") {
			t.Errorf("a second run, of %s: %v, %s", command, err, output)
		}
	}
	end := syscall.SIGHUP // a lost terminal
	if signal.Ignored(end) {
		end = syscall.SIGTERM
	}
	mustSucceed(t, errors.Join(first.Process.Signal(end), first.Wait()))
	if r := readReport(t, filepath.Join(first.Dir, "r.json")); len(r.Snapshots) == 0 {
		t.Error("the report has no snapshot")
	}
}
