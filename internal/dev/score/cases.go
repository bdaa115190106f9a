package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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

// A run is a case or its healthy twin.
type run struct {
	label
	fixed bool
}

func (r run) leaks() bool { return r.Kind != "none" && !r.fixed }

// folder names the run's capture.
func (r run) folder() string {
	if r.fixed {
		return r.Name + "-fixed"
	}
	return r.Name
}

// plan lists the cases that the options select, then the twins of their leaks.
func plan(opts options) ([]run, error) {
	labels, err := readLabels(opts.casesDir)
	if err != nil {
		return nil, err
	}
	for _, only := range opts.only {
		if !slices.ContainsFunc(labels, func(l label) bool { return l.Name == only }) {
			return nil, fmt.Errorf("no such case: %s", only)
		}
	}
	var runs, twins []run
	for _, l := range labels {
		chosen := len(opts.only) == 0 || slices.Contains(opts.only, l.Name)
		if !chosen || l.Slow && opts.mode == modeURL {
			continue
		}
		r := run{label: l}
		runs = append(runs, r)
		if r.leaks() && l.Twin != twinUnscored && !opts.cause {
			twins = append(twins, run{label: l, fixed: true})
		}
	}
	if len(runs) == 0 {
		return nil, errors.New("no such case in this mode")
	}
	return append(runs, twins...), nil
}

func readLabels(casesDir string) ([]label, error) {
	name := filepath.Join(casesDir, "cases.json")
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("%w; run from the repository's root, or give --cases", err)
	}
	var labels []label
	if err := json.Unmarshal(data, &labels); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return labels, nil
}
