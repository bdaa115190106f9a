package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

type mode string

const (
	modeURL      mode = "url"
	modePID      mode = "pid"
	modePIDOnly  mode = "pid-only"
	modeStripped mode = "stripped"
)

// A target is the least share of runs that must pass a check.
type target struct {
	check string
	share float64
}

var graphTargets = []target{{"found", 1}, {"single", 0.8}, {"kind", 0.9}, {"holder", 0.84}, {"site", 0.84}, {"quiet", 1}, {"cleared", 0.85}}

var targets = map[mode][]target{
	modeURL:      {{"found", 1}, {"single", 0.7}, {"kind", 0.42}, {"no wrong kind", 0.9}, {"site", 0.9}, {"quiet", 1}, {"cleared", 0.85}},
	modePID:      graphTargets,
	modePIDOnly:  graphTargets,
	modeStripped: {{"found", 1}, {"single", 0.8}, {"kind", 0.78}, {"holder", 0.75}, {"site", 0.84}, {"quiet", 1}, {"cleared", 0.85}},
}

// report is the part of leakhunt's JSON that is judged. It is declared here so
// that a change to the published schema shows as a lost score.
type report struct {
	Verdict  string
	Suspects []suspect
	// why explains a verdict of "error".
	why string
}

type suspect struct {
	Kind, Confidence, Holder string
	Sites                    []struct{ Stack []struct{ Function string } }
}

func (r report) first() suspect {
	if len(r.Suspects) == 0 {
		return suspect{}
	}
	return r.Suspects[0]
}

// allocatedIn looks in the three largest sites only.
func (s suspect) allocatedIn(function *regexp.Regexp) bool {
	for _, site := range s.Sites[:min(3, len(s.Sites))] {
		for _, frame := range site.Stack {
			if function.MatchString(frame.Function) {
				return true
			}
		}
	}
	return false
}

type outcome struct {
	check  string
	passed bool
}

// judge returns the checks that apply to a run.
func judge(r run, rep report) []outcome {
	if !r.leaks() {
		return []outcome{
			{"quiet", rep.Verdict == "no-leak" || rep.Verdict == "inconclusive"},
			{"cleared", rep.Verdict == "no-leak"},
		}
	}
	var top suspect
	if rep.Verdict == "leak" {
		top = rep.first()
	}
	confident := 0
	for _, s := range rep.Suspects {
		if s.Confidence != "low" {
			confident++
		}
	}
	rightKind := top.Kind == r.Kind || slices.Contains(r.Also, top.Kind)
	outcomes := []outcome{
		{"found", rep.Verdict == "leak"},
		{"single", confident == 1},
		{"kind", rightKind},
		{"no wrong kind", rightKind || top.Kind == "heap-growth" || top.Kind == ""},
	}
	if labelled(r.Holder) {
		outcomes = append(outcomes, outcome{"holder", r.Holder.MatchString(top.Holder)})
	}
	if labelled(r.Site) {
		outcomes = append(outcomes, outcome{"site", top.allocatedIn(r.Site)})
	}
	return outcomes
}

func labelled(pattern *regexp.Regexp) bool { return pattern != nil && pattern.String() != "" }

// applicable drops the checks for which the mode has no target.
func (m mode) applicable(outcomes []outcome) []outcome {
	return slices.DeleteFunc(outcomes, func(o outcome) bool {
		return !slices.ContainsFunc(targets[m], func(t target) bool { return t.check == o.check })
	})
}

func runLine(r run, rep report, outcomes []outcome) string {
	name := r.Name
	if r.fixed {
		name += " -fixed"
	}
	line := fmt.Sprintf("%-22s%-14s%-20s%s", name, rep.Verdict, rep.first().Kind, cmp.Or(rep.first().Holder, rep.why))
	var missed []string
	for _, o := range outcomes {
		if !o.passed {
			missed = append(missed, o.check)
		}
	}
	if len(missed) > 0 {
		line += "   MISSED: " + strings.Join(missed, ", ")
	}
	return line
}

// A tally counts outcomes.
type tally map[outcome]int

func (t tally) add(outcomes []outcome) {
	for _, o := range outcomes {
		t[o]++
	}
}

// summary returns the line of totals, and whether every target is met.
func (t tally) summary(m mode) (line string, met bool) {
	met = true
	var parts []string
	for _, goal := range targets[m] {
		passed := t[outcome{goal.check, true}]
		runs := passed + t[outcome{goal.check, false}]
		if runs == 0 {
			continue
		}
		part := fmt.Sprintf("%s %d/%d", goal.check, passed, runs)
		if float64(passed) < goal.share*float64(runs) {
			part += " (short)"
			met = false
		}
		parts = append(parts, part)
	}
	return fmt.Sprintf("%s: %s", m, strings.Join(parts, ", ")), met
}
