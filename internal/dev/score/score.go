package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// errShort needs no message, since the totals say which target is not met.
var errShort = errors.New("a target is not met")

// score prints a line for each run, in order, then the totals.
func score(ctx context.Context, opts options, runs []run, out io.Writer) error {
	work, err := os.MkdirTemp("", "score-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	observe, jobs := func(r run) report { return replay(ctx, opts, r, work) }, opts.jobs
	if opts.replayDir == "" {
		commands, err := buildAll(ctx, runs, work)
		if err != nil {
			return err
		}
		observe = func(r run) report { return watch(ctx, opts, r, commands[r.name], work) }
		if slices.ContainsFunc(runs, run.hasFixedPorts) {
			jobs = 1
		}
	}

	totals := tally{}
	var reports []report
	for i, pending := range startAll(runs, jobs, observe) {
		// After an interrupt, keep receiving: each run must end its program first.
		rep := <-pending
		if ctx.Err() != nil {
			continue
		}
		reports = append(reports, rep)
		outcomes := opts.targets().applicable(runs[i].answer.judge(rep))
		totals.add(outcomes)
		if opts.show {
			fmt.Fprint(out, rep.text)
		}
		fmt.Fprintln(out, runLine(runs[i].name, rep, outcomes))
	}
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	line, met := totals.summary(opts.targets())
	fmt.Fprintf(out, "%s %s: %s\n", opts.set(), opts.mode, line)
	switch {
	case opts.record:
		return record(opts, runs, reports, out)
	case !met:
		return errShort
	}
	return nil
}

// record stores and pins each capture that it can, also one that misses its label.
func record(opts options, runs []run, reports []report, out io.Writer) error {
	var stored []recording
	var errs []error
	for i, r := range runs {
		rec := recording{opts.set(), opts.mode, r.name}
		var err error
		switch {
		case reports[i].failed():
			err = errors.New("it gave no report")
		case len(analysisFlags(r.flags)) > 0:
			err = fmt.Errorf("its answer depends on %s, and recordings are analysed without flags", analysisFlags(r.flags))
		default:
			err = pack(reports[i].capture, opts.recordings().archive(rec))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s is not recorded: %w", r.name, err))
			continue
		}
		stored = append(stored, rec)
	}
	return errors.Join(append(errs, opts.recordings().pin(stored, out))...)
}

// startAll starts do on the items in order, jobs at a time.
func startAll[Item, Result any](items []Item, jobs int, do func(Item) Result) []chan Result {
	results := make([]chan Result, len(items))
	next := make(chan int, len(items))
	for i := range items {
		results[i] = make(chan Result, 1)
		next <- i
	}
	close(next)
	for range jobs {
		go func() {
			for i := range next {
				results[i] <- do(items[i])
			}
		}()
	}
	return results
}
