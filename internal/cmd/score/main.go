// Score runs a leakhunt binary on leaking programs and their healthy twins, and
// prints its accuracy.
//
//	go run ./internal/cmd/score ./leakhunt --mode pid
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"
)

const usage = `usage: score LEAKHUNT [flags]

Run a leakhunt binary on leaking programs and their healthy twins, and print its accuracy.

Each program is watched for 12 snapshots, a second apart. The first suspect must be the leak, and
the only one of medium or high confidence. A "slow" case is too small to sample, so url mode leaves it out.
Exit status 0 means that every target of the chosen mode is met.

`

type options struct {
	leakhunt  string
	mode      mode
	casesDir  string
	only      []string
	jobs      int
	keepDir   string
	replayDir string
	maxPause  string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := command(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// command returns the exit status: 0 targets met, 1 not met or failed, 2 wrong usage.
func command(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	opts, err := parseFlags(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	var cases []fieldCase
	if err == nil {
		cases, err = loadCases(opts)
	}
	if err != nil {
		fmt.Fprintln(stderr, "score:", err)
		return 2
	}
	met, err := score(ctx, opts, cases, stdout)
	if err != nil {
		fmt.Fprintln(stderr, "score:", err)
	}
	if !met {
		return 1
	}
	return 0
}

func parseFlags(args []string, help io.Writer) (options, error) {
	var o options
	flags := pflag.NewFlagSet("score", pflag.ContinueOnError)
	flags.Usage = func() { fmt.Fprint(help, usage, flags.FlagUsages()) }
	flags.StringVar((*string)(&o.mode), "mode", string(modeURL), "url: profiles alone; pid: URL and pid; pid-only; stripped: as pid, built with -s -w")
	flags.StringVar(&o.casesDir, "cases", filepath.Join("testdata", "fieldcases"), "the `folder` with cases.json and the programs")
	flags.StringSliceVar(&o.only, "only", nil, "case `names`, separated by commas")
	flags.IntVar(&o.jobs, "jobs", 3, "programs watched at once")
	flags.StringVar(&o.keepDir, "keep", "", "keep each capture as `DIR`/NAME or DIR/NAME-fixed, replacing an earlier one")
	flags.StringVar(&o.replayDir, "replay", "", "score the captures kept in `DIR` with leakhunt analyze; give the mode that they were taken in")
	flags.StringVar(&o.maxPause, "max-pause", "", "a `duration` to pass on to leakhunt capture")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.leakhunt = flags.Arg(0)
	switch {
	case flags.NArg() != 1:
		return o, errors.New("name one leakhunt binary; see --help")
	case targets[o.mode] == nil:
		return o, fmt.Errorf("--mode %s: use url, pid, pid-only or stripped", o.mode)
	case o.jobs < 1:
		return o, errors.New("--jobs must be at least 1")
	case o.replayDir != "" && (o.keepDir != "" || o.maxPause != ""):
		return o, errors.New("--replay captures nothing: leave out --keep and --max-pause")
	}
	return o, nil
}

// score prints a line for each run, in order, then the totals. It reports
// whether every target is met.
func score(ctx context.Context, opts options, cases []fieldCase, out io.Writer) (bool, error) {
	observe := func(r run) report { return replay(ctx, opts, r) }
	if opts.replayDir == "" {
		work, err := os.MkdirTemp("", "score-")
		if err != nil {
			return false, err
		}
		defer os.RemoveAll(work)
		if err := build(ctx, opts, cases, work); err != nil {
			return false, err
		}
		observe = func(r run) report { return watch(ctx, opts, r, work) }
	}

	runs := plan(cases)
	totals := tally{}
	for i, pending := range observeAll(runs, opts.jobs, observe) {
		// After an interrupt, keep receiving: each run must end its program first.
		if rep := <-pending; ctx.Err() == nil {
			outcomes := opts.mode.applicable(judge(runs[i], rep))
			totals.add(outcomes)
			fmt.Fprintln(out, runLine(runs[i], rep, outcomes))
		}
	}
	if ctx.Err() != nil {
		return false, errors.New("interrupted")
	}
	line, met := totals.summary(opts.mode)
	fmt.Fprintln(out, line)
	return met, nil
}

// observeAll starts the runs in order, jobs at a time.
func observeAll(runs []run, jobs int, observe func(run) report) []chan report {
	reports := make([]chan report, len(runs))
	next := make(chan int, len(runs))
	for i := range runs {
		reports[i] = make(chan report, 1)
		next <- i
	}
	close(next)
	for range jobs {
		go func() {
			for i := range next {
				reports[i] <- observe(runs[i])
			}
		}()
	}
	return reports
}
