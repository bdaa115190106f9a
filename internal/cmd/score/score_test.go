package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const casesDir = "../../../testdata/fieldcases"

var queueCase = fieldCase{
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
	var rep report
	if err := json.Unmarshal(fmt.Appendf(nil, `{"verdict": %q, "suspects": [%s]}`, verdict, strings.Join(suspects, ",")), &rep); err != nil {
		t.Fatal(err)
	}
	return rep
}

func TestEachFaultOfAReportMissesItsOwnCheck(t *testing.T) {
	const right = "unbounded-channel high main.pool.jobs main.read"
	leak, twin := run{fieldCase: queueCase}, run{fieldCase: queueCase, fixed: true}
	unlabelled := run{fieldCase: fieldCase{Kind: "native-growth", Holder: regexp.MustCompile("")}}
	for _, test := range []struct {
		name   string
		run    run
		report report
		want   string
	}{
		{"right", leak, reportOf(t, "leak", right), ""},
		{"other accepted kind", leak, reportOf(t, "leak", "goroutine-leak medium pool.jobs main.read"), ""},
		{"general kind", leak, reportOf(t, "leak", "heap-growth high pool.jobs main.read"), "kind"},
		{"wrong kind", leak, reportOf(t, "leak", "retained-listener high pool.jobs main.read"), "kind, no wrong kind"},
		{"wrong holder", leak, reportOf(t, "leak", "unbounded-channel high pool.jobs2 main.read"), "holder"},
		{"third site", leak, reportOf(t, "leak", "unbounded-channel high pool.jobs a b main.read"), ""},
		{"fourth site", leak, reportOf(t, "leak", "unbounded-channel high pool.jobs a b c main.read"), "site"},
		{"second suspect is low", leak, reportOf(t, "leak", right, "heap-growth low x"), ""},
		{"second suspect is medium", leak, reportOf(t, "leak", right, "heap-growth medium x"), "single"},
		{"right suspect without the verdict", leak, reportOf(t, "inconclusive", right), "found, kind, holder, site"},
		{"verdict without a suspect", leak, reportOf(t, "leak"), "single, kind, holder, site"},
		{"no holder or site is labelled", unlabelled, reportOf(t, "no-leak"), "found, single, kind"},
		{"twin cleared", twin, reportOf(t, "no-leak"), ""},
		{"twin undecided", twin, reportOf(t, "inconclusive"), "cleared"},
		{"twin accused", twin, reportOf(t, "leak", right), "quiet, cleared"},
		{"twin failed", twin, failure("crash"), "quiet, cleared"},
		{"healthy case accused", run{fieldCase: fieldCase{Kind: "none"}}, reportOf(t, "leak", right), "quiet, cleared"},
	} {
		_, got, _ := strings.Cut(runLine(test.run, test.report, judge(test.run, test.report)), "MISSED: ")
		if got != test.want {
			t.Errorf("%s: missed %q, want %q", test.name, got, test.want)
		}
	}
}

func TestATargetIsMetAtItsShareAndShortBelowIt(t *testing.T) {
	totals := tally{{"found", true}: 10, {"kind", true}: 9, {"kind", false}: 1}
	if line, met := totals.summary(modePID); !met || line != "pid: found 10/10, kind 9/10" {
		t.Errorf("got %q, met %v", line, met)
	}
	totals.add([]outcome{{"kind", false}})
	if line, met := totals.summary(modePID); met || line != "pid: found 10/10, kind 9/11 (short)" {
		t.Errorf("got %q, met %v", line, met)
	}
}

func TestURLModeDoesNotAskForAHolder(t *testing.T) {
	r, rep := run{fieldCase: queueCase}, reportOf(t, "leak", "heap-growth high elsewhere main.read")
	const want = "queue                 leak          heap-growth         elsewhere   MISSED: kind"
	if got := runLine(r, rep, modeURL.applicable(judge(r, rep))); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestEachModeShowsLeakhuntOnlyItsOwnEvidence(t *testing.T) {
	for m, want := range map[mode]string{modeURL: "URL", modePID: "URL --pid 7", modePIDOnly: "--pid 7", modeStripped: "URL --pid 7"} {
		got := strings.Join(captureArgs(options{mode: m, maxPause: "0"}, 7, "URL", "DIR"), " ")
		if want = "capture " + want + " --max-pause 0 -n 12 --interval 1s -o DIR --format json"; got != want {
			t.Errorf("%s: got %q, want %q", m, got, want)
		}
	}
}

func TestTwinsFollowTheCasesAndURLModeLeavesOutSlowOnes(t *testing.T) {
	for m, want := range map[mode][]string{
		modeURL: {"lane", "lru", "lane-fixed"},
		modePID: {"lane", "lru", "drip", "lane-fixed", "drip-fixed"},
	} {
		cases, err := loadCases(options{mode: m, casesDir: casesDir, only: []string{"drip", "lru", "lane"}})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, r := range plan(cases) {
			got = append(got, r.folder())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", m, got, want)
		}
	}
}

func TestEveryProgramHasALabelAndEveryLabelAProgram(t *testing.T) {
	cases, err := loadCases(options{mode: modePID, casesDir: casesDir})
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, c := range cases {
		want = append(want, filepath.Join(casesDir, c.Name, "main.go"))
	}
	got, _ := filepath.Glob(filepath.Join(casesDir, "*", "main.go"))
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("programs %q\nlabels %q", got, want)
	}
}

func TestAMissingBinaryFailsEveryRun(t *testing.T) {
	var out strings.Builder
	args := []string{filepath.Join(t.TempDir(), "absent"), "--cases", casesDir, "--only", "lru", "--replay", t.TempDir()}
	status := command(t.Context(), args, &out, &out)
	if status != 1 || !strings.HasSuffix(out.String(), "url: quiet 0/1 (short), cleared 0/1 (short)\n") {
		t.Errorf("status %d, output:\n%s", status, &out)
	}
}

func TestWrongUsageIsStatusTwo(t *testing.T) {
	for _, args := range []string{"", "bin --mode core", "bin --jobs 0", "bin --only lru,absent", "bin --only drip", "bin --replay a --keep b"} {
		var out strings.Builder
		if status := command(t.Context(), append(strings.Fields(args), "--cases", casesDir), &out, &out); status != 2 {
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
