package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	testdata = "../../../testdata/"
	casesDir = testdata + "fieldcases"
)

var queueCase = label{
	Name: "queue", Kind: "unbounded-channel", Also: []string{"goroutine-leak"},
	Holder: regexp.MustCompile(`\bpool\.jobs\b`), Site: regexp.MustCompile(`main\.read\b`),
}

// reportOf builds a report from suspects written as "KIND CONFIDENCE HOLDER SITE...".
func reportOf(t *testing.T, verdict string, suspects ...string) report {
	t.Helper()
	for i, s := range suspects {
		f := strings.Fields(s)
		var sites []string
		for _, function := range f[3:] {
			sites = append(sites, fmt.Sprintf(`{"stack": [{"function": "runtime.makeslice"}, {"function": %q}]}`, function))
		}
		suspects[i] = fmt.Sprintf(`{"kind": %q, "confidence": %q, "holder": %q, "sites": [%s]}`, f[0], f[1], f[2], strings.Join(sites, ","))
	}
	return reportFrom(t, fmt.Sprintf(`{"verdict": %q, "suspects": [%s]}`, verdict, strings.Join(suspects, ",")))
}

func reportFrom(t *testing.T, source string) report {
	t.Helper()
	rep := parseReport([]byte(source), "")
	if rep.failed() {
		t.Fatal(rep.why)
	}
	return rep
}

func missed(a answer, rep report) string {
	_, checks, _ := strings.Cut(runLine("", rep, a.judge(rep)), "MISSED: ")
	return checks
}

func TestEachFaultOfAReportMissesItsOwnCheck(t *testing.T) {
	const right = "unbounded-channel high main.pool.jobs main.read"
	leak, twin := labelledAnswer{label: queueCase}, labelledAnswer{label: queueCase, fixed: true}
	filling := labelledAnswer{label: label{Kind: "growing-collection", Twin: twinFilling}, fixed: true}
	bounded := func(verdict string) report {
		return reportFrom(t, `{"verdict": "`+verdict+`", "suspects": [{"confidence": "low", "outlook": "bounded"}]}`)
	}
	unlabelled := labelledAnswer{label: label{Kind: "native-growth", Holder: regexp.MustCompile("")}}
	for _, test := range []struct {
		name   string
		run    labelledAnswer
		report report
		want   string
	}{
		{"right", leak, reportOf(t, "leak", right), ""},
		{"other accepted kind", leak, reportOf(t, "leak", "goroutine-leak medium pool.jobs main.read"), ""},
		{"general kind", leak, reportOf(t, "leak", "heap-growth high pool.jobs main.read"), "kind, sure is right"},
		{"wrong kind", leak, reportOf(t, "leak", "retained-listener high pool.jobs main.read"), "kind, no wrong kind, sure is right"},
		{"wrong holder", leak, reportOf(t, "leak", "unbounded-channel high pool.jobs2 main.read"), "holder, sure is right"},
		{"third site", leak, reportOf(t, "leak", "unbounded-channel high pool.jobs a b main.read"), ""},
		{"fourth site", leak, reportOf(t, "leak", "unbounded-channel high pool.jobs a b c main.read"), "site"},
		{"second suspect is low", leak, reportOf(t, "leak", right, "heap-growth low x"), ""},
		{"second suspect is medium", leak, reportOf(t, "leak", right, "heap-growth medium x"), "single"},
		{"right suspect without the verdict", leak, reportOf(t, "inconclusive", right), "found, kind, holder, site"},
		{"verdict without a suspect", leak, reportOf(t, "leak"), "single, kind, holder, site"},
		{"no holder or site is labelled", unlabelled, reportOf(t, "no-leak"), "found, never cleared, single, kind"},
		{"twin cleared", twin, reportOf(t, "no-leak"), ""},
		{"twin undecided", twin, reportOf(t, "inconclusive"), "cleared"},
		{"twin accused", twin, reportOf(t, "leak", right), "quiet, never sure, cleared"},
		{"twin failed", twin, failure("crash"), "quiet, never sure, cleared"},
		{"twin accused with doubt", twin, reportOf(t, "leak", "heap-growth medium x"), "quiet, cleared"},
		{"filling twin explained", filling, bounded("inconclusive"), ""},
		{"filling twin not explained", filling, reportOf(t, "no-leak"), "explained"},
		{"filling twin explained but accused", filling, bounded("leak"), "quiet, explained"},
		{"healthy case accused", labelledAnswer{label: label{Kind: "none"}}, reportOf(t, "leak", right), "quiet, never sure, cleared"},
	} {
		if got := missed(test.run, test.report); got != test.want {
			t.Errorf("%s: missed %q, want %q", test.name, got, test.want)
		}
	}
}

func TestEachFaultOfACauseMissesItsOwnCheck(t *testing.T) {
	const (
		put    = `"added_by": [{"stack": [{"function": "lib.Put", "file": "lib@v1/store.go", "line": 41}]}]`
		del    = `"removers": [{"function": "lib.Del"}]`
		sixth  = `"removers": [{}, {}, {}, {}, {}, {"function": "lib.Del"}]`
		lib    = `"module": {"path": "example.com/lib"}`
		own    = `"module": {"path": "example.com/lib", "main": true}`
		shown  = "added by lib.Put store.\n    go:41"
		hidden = "added by main.run main.go:41"
	)
	for _, test := range []struct {
		name, remover, module string
		fields                []string
		text, want            string
	}{
		{"right", "Del", "lib$", []string{put, del, lib}, shown, ""},
		{"no adder", "Del", "lib$", []string{del, lib}, shown, "adder, adder shown"},
		{"adder only in the JSON", "Del", "lib$", []string{put, del, lib}, hidden, "adder shown"},
		{"sixth remover", "Del", "lib$", []string{put, sixth, lib}, shown, "remover"},
		{"none, and said so", "none", "lib$", []string{put, `"removers": []`, lib}, shown, ""},
		{"none, but not known", "none", "lib$", []string{put, lib}, shown, "remover"},
		{"none, but one is named", "none", "lib$", []string{put, del, lib}, shown, "remover"},
		{"the user's module", "Del", "^main$", []string{put, del, own}, shown, ""},
		{"a library taken for the user's", "Del", "lib$", []string{put, del, own}, shown, "module"},
	} {
		r := labelledAnswer{label: label{
			Kind: "growing-collection", Adder: regexp.MustCompile("Put"),
			Remover: regexp.MustCompile(test.remover), Module: regexp.MustCompile(test.module),
		}}
		top := `{"kind": "growing-collection", "confidence": "high", ` + strings.Join(test.fields, ",") + "}"
		rep := reportFrom(t, `{"verdict": "leak", "suspects": [`+top+"]}")
		rep.text = test.text
		if got := missed(r, rep); got != test.want {
			t.Errorf("%s: missed %q, want %q", test.name, got, test.want)
		}
	}
}

func TestATargetIsMetAtItsShareAndShortBelowIt(t *testing.T) {
	totals := tally{{found, true}: 10, {kind, true}: 9, {kind, false}: 1}
	if line, met := totals.summary(fieldTargets); !met || line != "found 10/10, kind 9/10" {
		t.Errorf("got %q, met %v", line, met)
	}
	totals.add([]outcome{{kind, false}})
	if line, met := totals.summary(fieldTargets); met || line != "found 10/10, kind 9/11 (short)" {
		t.Errorf("got %q, met %v", line, met)
	}
	if _, met := totals.summary(causeTargets); met {
		t.Error("targets were met though nothing was checked")
	}
}

// optionsOf parses a command line in which TESTDATA/ stands for that folder.
func optionsOf(t *testing.T, line string) options {
	t.Helper()
	opts, err := parseFlags(strings.Fields("bin "+strings.ReplaceAll(line, "TESTDATA/", testdata)), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return opts
}

func TestURLModeAsksForNeitherKindNorHolder(t *testing.T) {
	r, rep := labelledAnswer{label: queueCase}, reportOf(t, "leak", "heap-growth high elsewhere main.read")
	const want = "queue                         leak          high    heap-growth         elsewhere"
	if got := runLine(r.Name, rep, optionsOf(t, "--mode url").targets().applicable(r.judge(rep))); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestEachModeShowsLeakhuntOnlyItsOwnEvidence(t *testing.T) {
	for m, want := range map[string]string{"url": "URL", "pid": "URL --pid 7", "pid-only": "--pid 7", "stripped": "URL --pid 7"} {
		opts := optionsOf(t, "--cases TESTDATA/fieldcases --mode "+m+" -- --max-pause 0 --no-trace")
		r := must(plan(opts))[0]
		got := strings.Join(append(captureFlags(opts, r, "DIR"), r.attachArgs(7, "URL")...), " ")
		if want = "-o DIR -n 12 --interval 1s --max-pause 0 --no-trace " + want; got != want {
			t.Errorf("%s: got %q, want %q", m, got, want)
		}
	}
}

func TestWildCasesGetADefaultCapture(t *testing.T) {
	if r := must(plan(optionsOf(t, "--cases TESTDATA/wildcases")))[0]; len(r.flags) > 0 {
		t.Errorf("got the flags %q", r.flags)
	}
}

func TestScoredTwinsFollowTheChosenCases(t *testing.T) {
	for line, want := range map[string]string{
		"--cases TESTDATA/fieldcases --only drip,lru,lane":            "lane lru drip lane-fixed drip-fixed",
		"--cases TESTDATA/fieldcases --only drip,lru,lane --mode url": "lane lru lane-fixed",
		"--cases TESTDATA/realcases/ --only pond,lua":                 "pond lua lua-fixed",
		"--cases TESTDATA/realcases --only pond,lua --cause":          "pond lua",
		"--cases TESTDATA/jvm --only deflaters":                       "deflaters deflaters-fixed",
		"--cases TESTDATA/servers --only vault":                       "vault-leases vault vault-2",
		"--cases TESTDATA/faults --only jobs --topic gate":            "jobs-tick-2ms jobs-tick-2ms-2",
	} {
		runs, err := plan(optionsOf(t, line))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, r := range runs {
			got = append(got, r.name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestATwinIsANewerLibraryOrTheSameProgramWithAFlag(t *testing.T) {
	opts := optionsOf(t, "--cases TESTDATA/realcases --only gossipqueue,sqlite --mode stripped")
	runs, err := plan(opts)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range runs {
		flags, folder := r.program.(goProgram).variant()
		got = append(got, fmt.Sprint(flags, " ", folder, "/", r.caseName, " ", r.args))
	}
	want := []string{
		"[-ldflags=-s -w] go-stripped/gossipqueue []",
		"[-ldflags=-s -w -tags=sqlite_trace,libsqlite3] go-stripped/sqlite []",
		"[-ldflags=-s -w] go-stripped/gossipqueue [-fixed]",
		"[-ldflags=-s -w -tags=sqlite_trace,libsqlite3 -modfile=fixed.mod] go-stripped-upgraded/sqlite []",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestEveryProgramHasALabelAndEveryLabelAProgram(t *testing.T) {
	for folder := range folderTargets {
		if folder == jvmSet {
			continue // its labels name their sources
		}
		labels, err := readList[label](filepath.Join(testdata, folder, "cases.json"))
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for _, l := range labels {
			want = append(want, filepath.Join(testdata, folder, l.Name, "main.go"))
		}
		got, _ := filepath.Glob(filepath.Join(testdata, folder, "*", "main.go"))
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("programs %q\nlabels %q", got, want)
		}
	}
}

func TestAMissingBinaryFailsEveryRun(t *testing.T) {
	var out strings.Builder
	args := []string{filepath.Join(t.TempDir(), "absent"), "--cases", casesDir, "--only", "lru", "--replay", t.TempDir()}
	status := command(t.Context(), args, &out, &out)
	if status != 1 || !strings.HasSuffix(out.String(), "fieldcases pid: quiet 0/1 (short), cleared 0/1 (short)\n") {
		t.Errorf("status %d, output:\n%s", status, &out)
	}
}

func TestWrongUsageIsStatusTwo(t *testing.T) {
	for _, args := range []string{
		"", "-- bin", "bin --mode core", "bin --jobs 0", "bin --only lru,absent", "bin --only drip --mode url",
		"bin --pin", "bin --topic absent", "bin --mode url --cases " + testdata + "faults",
		"bin --replay a --keep b", "bin --replay a -- --no-trace", "bin --mode url --cases " + testdata + "fillcases",
	} {
		var out strings.Builder
		if status := command(t.Context(), strings.Fields("--cases "+casesDir+" "+args), &out, &out); status != 2 {
			t.Errorf("%q: status %d, output %q", args, status, &out)
		}
	}
}

func TestKeepingReplacesACaptureButNoOtherFolder(t *testing.T) {
	for name, survives := range map[string]bool{"manifest.json": false, "main.go": true} {
		file := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := makeRoom(filepath.Dir(file)); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(file); (err == nil) != survives {
			t.Errorf("%s: stat gives %v", name, err)
		}
	}
}
