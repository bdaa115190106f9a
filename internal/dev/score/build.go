package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/leakhunt/leakhunt/internal/dev/subject"
)

// fixedMod is the go.mod of a twin that is cured by a newer library. Any other twin is run with -fixed.
const fixedMod = "fixed.mod"

// A recipe says how to build and start the program of one run.
type recipe struct {
	sourceDir  string
	buildFlags []string
	program    string
	args       []string
}

func recipeFor(opts options, r run, work string) recipe {
	rec := recipe{sourceDir: filepath.Join(opts.casesDir, r.Name), program: filepath.Join(work, "plain", r.Name)}
	if opts.mode == modeStripped {
		rec.buildFlags = append(rec.buildFlags, "-ldflags=-s -w")
	}
	if r.Tags != "" {
		rec.buildFlags = append(rec.buildFlags, "-tags="+r.Tags)
	}
	switch {
	case r.fixed && exists(filepath.Join(rec.sourceDir, fixedMod)):
		rec.buildFlags = append(rec.buildFlags, "-modfile="+fixedMod)
		rec.program = filepath.Join(work, "upgraded", r.Name)
	case r.fixed:
		rec.args = []string{"-fixed"}
	}
	return rec
}

// build compiles every program before the first is watched, so that the compiler disturbs no run.
func build(ctx context.Context, opts options, runs []run, work string) error {
	for _, r := range runs {
		rec := recipeFor(opts, r, work)
		if exists(rec.program) {
			continue
		}
		if err := subject.Build(ctx, rec.sourceDir, rec.program, rec.buildFlags...); err != nil {
			return err
		}
	}
	return nil
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
