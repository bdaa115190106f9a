package main

import (
	"fmt"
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

var modes = []mode{modeURL, modePID, modePIDOnly, modeStripped}

// A target is the least share of runs that must pass a check.
type target struct {
	check check
	share float64
}

type targets []target

var (
	fieldTargets = targets{
		{found, 1}, {single, 0.8}, {kind, 0.9}, {holder, 0.84}, {site, 0.84}, {quiet, 1}, {cleared, 0.85},
	}
	realTargets = targets{
		{found, 1}, {single, 0.9}, {kind, 0.9}, {holder, 1}, {sureIsRight, 1}, {quiet, 1}, {cleared, 0.85},
	}
	fillTargets = targets{
		{neverCleared, 1}, {found, 0.85}, {holder, 0.85}, {neverSure, 1}, {quiet, 0.7}, {explained, 0.7},
	}
	wildTargets = targets{
		{found, 1}, {single, 0.85}, {kind, 0.75}, {holder, 0.8}, {sureIsRight, 1}, {adder, 0.75}, {quiet, 1}, {cleared, 0.85},
	}
	rowTargets   = targets{{holds, 1}}
	pastTargets  = targets{{holder, 0.8}}
	causeTargets = targets{{adder, 0.9}, {adderShown, 0.9}, {remover, 0.75}, {module, 1}}
)

// folderTargets is keyed by the name of the folder of cases. From profiles alone a
// general kind is the honest one, so url mode asks only that no kind is wrong.
var folderTargets = map[string]map[mode]targets{
	"fieldcases": {
		modeURL:     {{found, 1}, {single, 0.7}, {noWrongKind, 0.9}, {site, 0.9}, {quiet, 1}, {cleared, 0.85}},
		modePID:     fieldTargets,
		modePIDOnly: fieldTargets,
		modeStripped: {
			{found, 1}, {single, 0.8}, {kind, 0.78}, {holder, 0.75}, {site, 0.84}, {quiet, 1}, {cleared, 0.85},
		},
	},
	"realcases": {
		modeURL:      {{neverCleared, 1}, {noWrongKind, 0.9}, {quiet, 1}, {cleared, 0.6}},
		modePID:      realTargets,
		modePIDOnly:  realTargets,
		modeStripped: realTargets,
	},
	"fillcases": {modePID: fillTargets, modePIDOnly: fillTargets, modeStripped: fillTargets},
	"wildcases": {
		modeURL:      {{neverCleared, 0.85}, {noWrongKind, 1}, {quiet, 1}},
		modePID:      wildTargets,
		modePIDOnly:  wildTargets,
		modeStripped: wildTargets,
	},
	jvmSet: {modePID: {{found, 1}, {single, 1}, {kind, 1}, {holder, 1}, {quiet, 1}, {cleared, 0.85}}},
}

const jvmSet = "jvm"

// targets returns nil if the folder has none in this mode.
func (o options) targets() targets {
	switch {
	case o.hasRows() && o.mode == modePID && !o.cause:
		return rowTargets
	case o.hasRows():
		return nil
	case o.cause:
		return causeTargets
	case o.past:
		return pastTargets
	}
	return folderTargets[o.set()][o.mode]
}

// applicable drops the outcomes of a label's checks that have no target. All of a row's checks count.
func (ts targets) applicable(outcomes []outcome) []outcome {
	if ts.has(holds) {
		return outcomes
	}
	return slices.DeleteFunc(outcomes, func(o outcome) bool { return !ts.has(o.check) })
}

func (ts targets) has(c check) bool {
	return slices.ContainsFunc(ts, func(t target) bool { return t.check == c })
}

// A tally counts outcomes.
type tally map[outcome]int

func (t tally) add(outcomes []outcome) {
	for _, o := range outcomes {
		t[o]++
	}
}

// summary lists the totals, and says whether every target is met. A tally in which
// nothing was checked meets none.
func (t tally) summary(goals targets) (totals string, met bool) {
	var parts []string
	short := false
	for _, goal := range goals {
		passed := t[outcome{goal.check, true}]
		runs := passed + t[outcome{goal.check, false}]
		if runs == 0 {
			continue
		}
		part := fmt.Sprintf("%s %d/%d", goal.check, passed, runs)
		if float64(passed) < goal.share*float64(runs) {
			part += " (short)"
			short = true
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", "), len(parts) > 0 && !short
}
