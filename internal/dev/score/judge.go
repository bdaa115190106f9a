package main

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A check is one question about a report. The usage text explains each.
type check string

const (
	found        check = "found"
	neverCleared check = "never cleared"
	single       check = "single"
	kind         check = "kind"
	noWrongKind  check = "no wrong kind"
	holder       check = "holder"
	sureIsRight  check = "sure is right"
	site         check = "site"
	adder        check = "adder"
	adderShown   check = "adder shown"
	remover      check = "remover"
	module       check = "module"

	quiet     check = "quiet"
	neverSure check = "never sure"
	explained check = "explained"
	cleared   check = "cleared"

	// A row of expected.json holds if it passes all of its own checks.
	holds check = "holds"
)

// An answer counts only if it is as near the top of its list as a user would read.
const (
	stacksRead   = 3
	removersRead = 5
)

type outcome struct {
	check  check
	passed bool
}

func (a labelledAnswer) judge(rep report) []outcome {
	if !a.leaks() {
		return judgeHealthy(a.label, rep)
	}
	var top suspect
	if rep.Verdict == "leak" || a.past {
		top = rep.first()
	}
	return append(judgeLeak(a.label, rep, top), judgeCause(a.label, top, rep.text)...)
}

func judgeHealthy(l label, rep report) []outcome {
	notAccused := rep.Verdict == "no-leak" || rep.Verdict == "inconclusive"
	anyHigh := slices.ContainsFunc(rep.Suspects, func(s suspect) bool { return s.Confidence == "high" })
	outcomes := []outcome{{quiet, notAccused}, {neverSure, !rep.failed() && !anyHigh}}
	if l.Twin == twinFilling {
		anyBounded := slices.ContainsFunc(rep.Suspects, func(s suspect) bool { return s.Outlook == "bounded" })
		return append(outcomes, outcome{explained, notAccused && anyBounded})
	}
	return append(outcomes, outcome{cleared, rep.Verdict == "no-leak"})
}

func judgeLeak(l label, rep report, top suspect) []outcome {
	confident := 0
	for _, s := range rep.Suspects {
		if s.Confidence != "low" {
			confident++
		}
	}
	rightKind := top.Kind == l.Kind || slices.Contains(l.Also, top.Kind)
	rightHolder := true
	outcomes := []outcome{
		{found, rep.Verdict == "leak"},
		{neverCleared, rep.Verdict == "leak" || rep.Verdict == "inconclusive"},
		{single, confident == 1},
		{kind, rightKind},
		{noWrongKind, rightKind || top.Kind == "heap-growth" || top.Kind == ""},
	}
	if labelled(l.Holder) {
		rightHolder = l.Holder.MatchString(top.Holder)
		outcomes = append(outcomes, outcome{holder, rightHolder})
	}
	if top.Confidence == "high" {
		outcomes = append(outcomes, outcome{sureIsRight, rightKind && rightHolder})
	}
	if labelled(l.Site) {
		outcomes = append(outcomes, outcome{site, len(matching(l.Site, firstStacks(top.Sites))) > 0})
	}
	return outcomes
}

func judgeCause(l label, top suspect, text string) []outcome {
	var outcomes []outcome
	if labelled(l.Adder) {
		adders := matching(l.Adder, firstStacks(top.AddedBy))
		// The text report may wrap a line anywhere.
		unwrapped := strings.Join(strings.Fields(text), "")
		shown := slices.ContainsFunc(adders, func(f frame) bool {
			return strings.Contains(unwrapped, fmt.Sprintf("%s:%d", path.Base(f.File), f.Line))
		})
		outcomes = append(outcomes, outcome{adder, len(adders) > 0}, outcome{adderShown, shown})
	}
	if labelled(l.Remover) {
		outcomes = append(outcomes, outcome{remover, rightRemover(l.Remover, top.Removers)})
	}
	if labelled(l.Module) {
		name := top.Module.Path
		if top.Module.Main {
			name = "main"
		}
		outcomes = append(outcomes, outcome{module, l.Module.MatchString(name)})
	}
	return outcomes
}

func rightRemover(want *regexp.Regexp, removers []frame) bool {
	if want.String() == noRemover {
		return removers != nil && len(removers) == 0
	}
	return len(matching(want, removers[:min(removersRead, len(removers))])) > 0
}

func firstStacks(sites []callSite) []frame {
	var frames []frame
	for _, s := range sites[:min(stacksRead, len(sites))] {
		frames = append(frames, s.Stack...)
	}
	return frames
}

func matching(function *regexp.Regexp, frames []frame) []frame {
	return slices.DeleteFunc(slices.Clone(frames), func(f frame) bool { return !function.MatchString(f.Function) })
}

// misses names the checks that failed. That a row does not hold goes without saying.
func misses(outcomes []outcome) string {
	var missed []string
	for _, o := range outcomes {
		if !o.passed && o.check != holds {
			missed = append(missed, string(o.check))
		}
	}
	return strings.Join(missed, ", ")
}

func runLine(name string, rep report, outcomes []outcome) string {
	top := rep.first()
	line := fmt.Sprintf("%-29s %-14s%-8s%-20s%s", name, rep.Verdict, top.Confidence, top.Kind, cmp.Or(top.Holder, rep.why))
	if missed := misses(outcomes); missed != "" {
		line += "   MISSED: " + missed
	}
	return line
}
