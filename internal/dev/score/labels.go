package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// A label is the right answer for one program, as cases.json gives it.
// testdata/README.md describes the fields.
type label struct {
	Name string
	// Kind is "none" for a healthy program, which has no twin.
	Kind string
	// Also lists other kinds that count as right.
	Also []string
	// An empty pattern is not checked.
	Holder, Site, Adder, Remover, Module *regexp.Regexp

	Twin twinKind
	Tags string
	Slow bool

	// A JVM program has a command and sources. It is left out if it needs jars or a certain JDK.
	Command, Sources, Jars []string
	JDK                    int
}

// A twinKind says how a leak's healthy twin is judged. By default it must be cleared.
type twinKind string

const (
	twinFilling  twinKind = "filling"
	twinUnscored twinKind = "unscored"
)

// noRemover, as a label's Remover, says that the program has none.
const noRemover = "none"

func labelled(pattern *regexp.Regexp) bool { return pattern != nil && pattern.String() != "" }

// A labelledAnswer is what a case must get, or its healthy twin.
type labelledAnswer struct {
	label
	fixed bool
	// past is set if the leak is over, and is seen once. Its first suspect then counts whatever the verdict.
	past bool
}

func (a labelledAnswer) leaks() bool { return a.Kind != "none" && !a.fixed }

func (a labelledAnswer) String() string {
	switch {
	case a.fixed && a.Twin == twinFilling:
		return "no-leak or inconclusive, with a bounded suspect"
	case !a.leaks():
		return "no-leak"
	}
	parts := []string{"leak", "one suspect above low", "kind " + strings.Join(append([]string{a.Kind}, a.Also...), " or ")}
	for _, field := range []struct {
		check   check
		pattern *regexp.Regexp
	}{{holder, a.Holder}, {site, a.Site}, {adder, a.Adder}, {remover, a.Remover}, {module, a.Module}} {
		if labelled(field.pattern) {
			parts = append(parts, fmt.Sprint(field.check, " ", field.pattern))
		}
	}
	return strings.Join(parts, ", ")
}

// labelledRuns lists the cases of a folder with a cases.json, then the twins of their leaks.
func labelledRuns(opts options) ([]run, error) {
	dir := opts.casesDir
	if opts.set() == jvmSet {
		dir = filepath.Join(dir, "field")
	}
	labels, err := readList[label](filepath.Join(dir, "cases.json"))
	var runs, twins []run
	for _, l := range labels {
		if len(l.Jars) > 0 || l.JDK != 0 {
			continue
		}
		answer := labelledAnswer{label: l, past: opts.past}
		runs = append(runs, answer.run(opts, dir))
		if answer.leaks() && l.Twin != twinUnscored && !opts.cause && !opts.past {
			twins = append(twins, labelledAnswer{label: l, fixed: true}.run(opts, dir))
		}
	}
	return append(runs, twins...), err
}

// fixedMod is the go.mod of a twin that is cured by a newer library. Any other twin is run with -fixed.
const fixedMod = "fixed.mod"

// schedules has each set's flags for capture. The wild cases get a default capture.
var schedules = map[string][]string{
	"fieldcases": twelveSeconds,
	"realcases":  twelveSeconds,
	"fillcases":  twelveSeconds,
	jvmSet:       {"-n", "8", "--interval", "15s"}, // in a minute or less, the floor of its native memory clears nothing
}

// pastLeak is how long a leak runs before --past looks.
const pastLeak = time.Minute

var twelveSeconds = []string{"-n", "12", "--interval", "1s"}

func (a labelledAnswer) run(opts options, dir string) run {
	r := run{
		name: a.Name, caseName: a.Name, answer: a, slow: a.Slow,
		command: "capture", flags: schedules[opts.set()],
		givesURL: opts.mode != modePIDOnly, givesPID: opts.mode != modeURL, wait: time.Second,
	}
	source := goProgram{dir: filepath.Join(dir, a.Name), stripped: opts.mode == modeStripped, tags: a.Tags}
	if a.fixed {
		r.name += "-fixed"
		source.upgraded = exists(filepath.Join(source.dir, fixedMod))
		if !source.upgraded {
			r.args = []string{"-fixed"}
		}
	}
	if a.past {
		r.args, r.wait, r.flags = []string{"-stop", pastLeak.String()}, pastLeak+2*time.Second, []string{"-n", "1"}
	}
	r.program = source
	if len(a.Command) > 0 {
		r.program = javaProgram{dir: dir, sources: a.Sources, command: a.Command}
		r.givesURL, r.stepped = false, true
	}
	return r
}
