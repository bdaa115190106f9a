package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEachCheckOfARowCanFailAlone(t *testing.T) {
	rep := parseReport([]byte(`{"verdict":"leak","suspects":[{"holder":"Hub.a","count":3000},{"holder":"Hub.b","kind":"k"}]}`), "it will\n  not stop")
	rep.status, rep.capture = 3, os.DirFS(testdata+"capture-format-1")
	for source, want := range map[string]string{
		`"verdict": ["no-leak", "leak"], "status": [3], "says": "will not", "never_says": "stops"`: "",
		`"top": {"holder": "Hub\\.a", "count": "^3000$"}, "listed": {"holder": "b", "kind": "k"}`:  "",
		`"never": {"holder": "Hub\\.a", "kind": ""}, "never_saved": "a secret"`:                    "",
		`"json": "\"suspects\": \\[\\{.*3000\\}, \\{"`:                                             "",

		`"verdict": ["no-leak"]`:          "verdict",
		`"status": [0]`:                   "status",
		`"top": {"holder": "Hub\\.b"}`:    "top",
		`"top": {"kind": ""}`:             "top",
		`"listed": {"holder": "Hub\\.c"}`: "listed",
		`"never": {"holder": "Hub\\.b"}`:  "never",
		`"json": "spikes"`:                "json",
		`"says": "stops"`:                 "says",
		`"never_says": "will not"`:        "never_says",
		`"never_saved": "3000"`:           "never_saved",
		`"never_saved": "not stop"`:       "never_saved",
		`"never_saved": "inuse_space"`:    "never_saved", // only in a gzipped profile
	} {
		var e expectation
		if err := json.Unmarshal([]byte("{"+source+"}"), &e); err != nil {
			t.Fatal(err)
		}
		outcomes := e.judge(rep)
		if got := misses(outcomes); got != want || !slices.Contains(outcomes, outcome{holds, want == ""}) {
			t.Errorf("%s: got %v, want it to miss %q", source, outcomes, want)
		}
	}
	if got := misses(expectation{}.judge(failure("crash"))); got != "a report" {
		t.Errorf("a failed run missed %q", got)
	}
}

func TestAReplayGetsOnlyTheFlagsThatJudge(t *testing.T) {
	got := analysisFlags(strings.Fields("-n 4 --ignore a.b --warmup 2s --fail-on-leak --ignore=c --show-values"))
	if want := "--ignore a.b --fail-on-leak --ignore=c"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryRowHasItsProgram(t *testing.T) {
	for _, set := range []string{"faults", "servers"} {
		for _, r := range must(plan(optionsOf(t, "--cases TESTDATA/"+set))) {
			if path := filepath.Join(testdata, set, r.caseName); !exists(path) && !exists(path+".py") {
				t.Errorf("%s is missing", path)
			}
		}
	}
}
