package jvm_test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/read/jvm"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/report"
)

const programs = "../../../testdata/jvm/"

// A program is one of testdata/jvm/field, as its README describes them.
type program struct {
	Command, Sources, Jars []string
	JDK                    int
}

type fieldCase struct {
	program
	Name, Kind, Holder, Says string
}

// built has the class folders by program, since Kotlin's compiler takes its time.
var built = map[string]string{}

func TestMain(m *testing.M) {
	status := m.Run()
	for _, classes := range built {
		_ = os.RemoveAll(classes)
	}
	os.Exit(status)
}

// tool returns the path of one of the JDK's programs, or skips the test.
func (p program) tool(t *testing.T, name string) string {
	t.Helper()
	if os.Getenv("LEAKHUNT_JARS") == "" {
		t.Skip("needs LEAKHUNT_JARS")
	}
	if p.JDK != 0 {
		name = filepath.Join(cmp.Or(os.Getenv(fmt.Sprintf("JDK%d_HOME", p.JDK)), "unset"), "bin", name)
	}
	found, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("needs a JDK: %v", err)
	}
	return found
}

func findJar(t *testing.T, name string) string {
	t.Helper()
	for _, folder := range filepath.SplitList(os.Getenv("LEAKHUNT_JARS")) {
		if _, err := os.Stat(filepath.Join(folder, name+".jar")); err == nil {
			return filepath.Join(folder, name+".jar")
		}
	}
	t.Skipf("needs %s.jar in a folder of LEAKHUNT_JARS", name)
	return ""
}

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
	return string(out)
}

// build returns the program's class path.
func (p program) build(t *testing.T) string {
	t.Helper()
	javac := p.tool(t, "javac")
	var jars []string
	for _, name := range p.Jars {
		jars = append(jars, findJar(t, name))
	}
	classPath := func(classes string) string { return strings.Join(append([]string{classes}, jars...), ":") }
	key := fmt.Sprint(p.Sources, p.JDK)
	if built[key] != "" {
		return classPath(built[key])
	}
	java, kotlin := []string{programs + "Steps.java"}, []string{}
	for _, source := range p.Sources {
		if strings.HasSuffix(source, ".java") {
			java = append(java, programs+"field/"+source)
		} else if kotlin = append(kotlin, programs+"field/"+source); os.Getenv("KOTLIN_HOME") == "" {
			t.Skip("needs KOTLIN_HOME")
		}
	}
	classes, err := os.MkdirTemp("", "classes")
	if err != nil {
		t.Fatal(err)
	}
	built[key] = classes
	options := []string{"-J-XX:TieredStopAtLevel=1", "-cp", classPath(classes), "-d", classes}
	run(t, javac, slices.Concat(options, []string{"-proc:none"}, java)...)
	if len(kotlin) > 0 {
		run(t, os.Getenv("KOTLIN_HOME")+"/bin/kotlinc", slices.Concat(options, kotlin)...)
	}
	return classPath(classes)
}

// start runs the program, with options for its JVM, and has it take its first step.
func (p program) start(t *testing.T, options ...string) (pid int, step func()) {
	t.Helper()
	options = append(options, "-Xmx512m", "-Djava.io.tmpdir="+t.TempDir(), "-cp", p.build(t))
	cmd := exec.Command(p.tool(t, "java"), append(options, p.Command...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = stdin.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("%v: %v\n%s", p.Command, err, &stderr)
		}
	})
	lines := bufio.NewScanner(stdout)
	step = func() {
		fmt.Fprintln(stdin)
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), "OK") {
				return
			}
		}
		t.Error("the program ended")
	}
	step()
	return cmd.Process.Pid, step
}

// record takes snapshots with a step between each two. They are dated as if each step
// took as long, which on a busy machine it does not.
func record(t *testing.T, count, pid int, step func()) []*snapshot.Snapshot {
	t.Helper()
	snapshots, err := capture.Run(t.Context(), capture.Options{
		PID: pid, Count: count, Interval: time.Millisecond, MaxPause: capture.DefaultMaxPause,
		Progress: func(p capture.Progress) {
			if p.Taken != "" {
				step()
			}
		},
	})
	if err != nil || len(snapshots) != count {
		t.Fatalf("%d snapshots: %v", len(snapshots), err)
	}
	for i, s := range snapshots {
		s.Time = snapshots[0].Time.Add(time.Duration(i) * 2 * time.Second)
	}
	return snapshots
}

func judge(t *testing.T, p program, options ...string) (*analyze.Result, string) {
	t.Helper()
	pid, step := p.start(t, options...)
	r := analyze.Analyze(record(t, 6, pid, step), analyze.Options{})
	var text strings.Builder
	if err := report.Write(&text, r, report.Options{Format: report.Text}); err != nil {
		t.Fatal(err)
	}
	line := fmt.Sprint(r.Verdict, ": ", r.Summary)
	for _, s := range r.Suspects {
		line += fmt.Sprintf(" | %s %s %s +%d KiB", s.Confidence, s.Kind, s.Holder, s.GrowthBytes>>10)
	}
	t.Log(line)
	return r, strings.Join(strings.Fields(text.String()), " ")
}

func TestFieldCases(t *testing.T) {
	var cases []fieldCase
	labels, err := os.ReadFile(programs + "field/cases.json")
	if err = cmp.Or(err, json.Unmarshal(labels, &cases)); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			r, text := judge(t, c.program)
			accused := slices.DeleteFunc(r.Suspects, func(s analyze.Suspect) bool { return s.Confidence == analyze.Low })
			if len(accused) != 1 {
				t.Fatalf("%d suspects are accused: %s", len(accused), text)
			}
			if named, _ := path.Match(c.Holder, accused[0].Holder); !named || string(accused[0].Kind) != c.Kind || !strings.Contains(text, c.Says) {
				t.Errorf("want %s at %s, and %q: %s", c.Kind, c.Holder, c.Says, text)
			}
			if strings.Contains(strings.ToLower(text), "goroutine") {
				t.Errorf("Go's terms: %s", text)
			}
		})
		t.Run(c.Name+"-fixed", func(t *testing.T) {
			twin := c.program
			twin.Command = append(slices.Clone(twin.Command), "-fixed")
			if r, text := judge(t, twin); r.Verdict == analyze.Leak || strings.Contains(text, "was not measured") {
				t.Error(text)
			}
		})
	}
}

var fill = program{Command: []string{"Fill"}, Sources: []string{"Fill.java"}}

func fillOn(jdk int) program {
	p := fill
	p.JDK = jdk
	return p
}

func TestSizesAreThoseOfTheJVMsOwnHistogram(t *testing.T) {
	for _, options := range [][]string{{"-XX:-UseCompactObjectHeaders"}, {"-XX:+UseCompactObjectHeaders"}, {"-XX:+UseCompactObjectHeaders", "-XX:+UseZGC"}} {
		t.Run(strings.Join(options, " "), func(t *testing.T) {
			p := fillOn(25)
			pid, step := p.start(t, options...)
			got := record(t, 1, pid, step)[0].Graph.ReachableBytes
			histogram := run(t, p.tool(t, "jcmd"), strconv.Itoa(pid), "GC.class_histogram")
			want, _ := strconv.ParseInt(regexp.MustCompile(`Total\s+\d+\s+(\d+)`).FindStringSubmatch(histogram)[1], 10, 64)
			if t.Logf("%d bytes, and the JVM counts %d", got, want); 50*max(got-want, want-got) > want {
				t.Error("that is over 2% apart")
			}
		})
	}
}

func TestTheRoomThatIsAskedForHoldsTheDump(t *testing.T) {
	for _, c := range []struct {
		jdk    int
		option string
	}{{0, "-XX:+UseSerialGC"}, {21, "-XX:+UseZGC"}, {25, "-XX:+UseZGC"}, {25, "-XX:+UseCompactObjectHeaders"}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			pid, _ := fillOn(c.jdk).start(t, c.option)
			process, err := proc.Open(pid)
			if err != nil {
				t.Fatal(err)
			}
			defer process.Close()
			temp, kept := t.TempDir(), t.TempDir()
			t.Setenv("TMPDIR", temp)
			dumper := jvm.NewDumper(process, jvm.Options{MayPause: true, KeepDir: kept})
			// The first dump collects the garbage, which would make the estimate generous.
			first, err := dumper.Snapshot(t.Context(), 0, func(string, string) {})
			if err != nil || first.Memory.AnonOutsideHeapBytes == 0 {
				t.Fatalf("the heap's mappings were not found: %v", err)
			}
			asked, used := dumper.AskedBytes(t), folderBytes(kept)
			done := make(chan error)
			go func() {
				_, err := dumper.Snapshot(t.Context(), 0, func(string, string) {})
				done <- err
			}()
			for waiting := true; waiting; {
				select {
				case err = <-done:
					waiting = false
				case <-time.After(time.Millisecond):
					used = max(used, folderBytes(temp))
				}
			}
			if t.Logf("asked for %d MiB, and used %d", asked>>20, used>>20); err != nil || asked < used {
				t.Errorf("too little, or an error: %v", err)
			}
		})
	}
}

func folderBytes(folder string) (sum int64) {
	_ = filepath.Walk(folder, func(_ string, info os.FileInfo, err error) error {
		if err == nil {
			sum += info.Size()
		}
		return nil
	})
	return sum
}
