package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const rowsFile = "expected.json"

// A row of expected.json says how to run a program or a server, and what must hold.
// testdata/README.md describes the fields.
type row struct {
	Topic, Program, Server string
	Packages               []string
	Stripped, Attach       bool
	Around, Command, Flags string
	WaitSeconds            int `json:"wait"`
	expectation
}

// An expectation checks only the fields that are set.
type expectation struct {
	Verdict    []string       `json:"verdict,omitempty"`
	Status     []int          `json:"status,omitempty"`
	Top        fieldPatterns  `json:"top,omitempty"`
	Listed     fieldPatterns  `json:"listed,omitempty"`
	Never      fieldPatterns  `json:"never,omitempty"`
	JSON       *regexp.Regexp `json:"json,omitempty"`
	Says       *regexp.Regexp `json:"says,omitempty"`
	NeverSays  *regexp.Regexp `json:"never_says,omitempty"`
	NeverSaved *regexp.Regexp `json:"never_saved,omitempty"`
}

var wordOfName = regexp.MustCompile(`[[:alnum:]]+`)

func rowRuns(opts options) ([]run, error) {
	name := filepath.Join(opts.casesDir, rowsFile)
	rows, err := readList[row](name)
	var runs []run
	uses := map[string]int{}
	for i, row := range rows {
		words := strings.Fields(cmp.Or(row.Program, row.Server))
		if len(words) == 0 {
			return nil, fmt.Errorf(`%s: row %d needs a "program" or a "server"`, name, i+1)
		}
		r := row.run(opts, words)
		if uses[r.name]++; uses[r.name] > 1 {
			r.name += fmt.Sprint("-", uses[r.name])
		}
		runs = append(runs, r)
	}
	return runs, err
}

func (row row) run(opts options, words []string) run {
	flags := strings.Fields(row.Flags)
	if opts.replayDir != "" && slices.Contains(flags, "--show-values") {
		row.Says = nil // no capture holds the values
	}
	r := run{
		name:     strings.Join(wordOfName.FindAllString(strings.Join(words, " "), -1), "-"),
		caseName: words[0], topic: row.Topic, answer: row.expectation,
		args: words[1:], around: row.Around,
		command: cmp.Or(row.Command, "capture"), flags: flags,
		givesPID: row.Attach || row.Server != "", wait: time.Duration(row.WaitSeconds) * time.Second,
	}
	switch path := filepath.Join(opts.casesDir, r.caseName); {
	case row.Server != "":
		r.program = server{driver: path + ".py", packages: row.Packages}
	case exists(filepath.Join(path, "main.go")):
		r.program = goProgram{dir: path, stripped: row.Stripped}
	default:
		r.program = folder(path)
	}
	return r
}

func (e expectation) String() string {
	data, _ := json.Marshal(e) // it was read from JSON
	return string(data)
}

func (e expectation) judge(rep report) []outcome {
	var fields struct{ Suspects []suspectFields }
	_ = json.Unmarshal(rep.json, &fields) // only a failed run has no JSON, and it has no suspects
	suspects := fields.Suspects
	words := strings.Join(strings.Fields(rep.text), " ")
	outcomes := []outcome{
		{"a report", !rep.failed()},
		{"verdict", e.Verdict == nil || slices.Contains(e.Verdict, rep.Verdict)},
		{"status", e.Status == nil || slices.Contains(e.Status, rep.status)},
		{"top", e.Top == nil || len(suspects) > 0 && e.Top.match(suspects[0])},
		{"listed", e.Listed == nil || slices.ContainsFunc(suspects, e.Listed.match)},
		{"never", e.Never == nil || !slices.ContainsFunc(suspects, e.Never.match)},
		{"json", e.JSON == nil || e.JSON.MatchString(oneLine(rep.json))},
		{"says", e.Says == nil || e.Says.MatchString(words)},
		{"never_says", e.NeverSays == nil || !e.NeverSays.MatchString(words)},
		{"never_saved", e.NeverSaved == nil || !rep.failed() && neverSaved(e.NeverSaved, rep)},
	}
	return append(outcomes, outcome{holds, misses(outcomes) == ""})
}

type suspectFields map[string]json.RawMessage

// fieldPatterns are for the JSON of a suspect's fields, by their names.
type fieldPatterns map[string]*regexp.Regexp

func (patterns fieldPatterns) match(s suspectFields) bool {
	for name, pattern := range patterns {
		if value, ok := s[name]; !ok || !pattern.MatchString(oneLine(value)) {
			return false
		}
	}
	return true
}

// oneLine writes JSON as {"a": [1, 2]}, which is how the patterns expect it.
func oneLine(data []byte) string {
	var lines bytes.Buffer
	_ = json.Indent(&lines, data, "", "") // a failed run has no JSON, and gives ""
	return strings.NewReplacer(",\n", ", ", "\n", "").Replace(lines.String())
}

// neverSaved is false also for a capture that cannot be searched.
func neverSaved(secret *regexp.Regexp, rep report) bool {
	files, err := readCapture(rep.capture)
	inCapture := slices.ContainsFunc(files, func(f file) bool { return secret.Match(f.data) })
	return err == nil && !inCapture && !secret.Match(rep.json) && !secret.MatchString(rep.text)
}
