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
	"slices"
	"syscall"

	"github.com/spf13/pflag"
)

const usage = `usage: score LEAKHUNT [flags] [-- CAPTURE-FLAGS]

Run a leakhunt binary on leaking programs and their healthy twins, and print its accuracy.

Each program is watched for 12 snapshots, a second apart. The first suspect must be the leak, and
the only one of medium or high confidence. A "slow" case is too small to sample, so url mode leaves it out.
Exit status 0 means that every target of the chosen cases and mode is met.
Flags after -- go to leakhunt capture, as in "-- --no-trace".

  found          a leak's verdict is leak              never cleared  it is leak or inconclusive
  kind, holder   of the first suspect                  no wrong kind  its kind is right or general
  sure           it is high                            sure is right  then its kind and holder are right
  site           one of its first allocation stacks    single         no second suspect above low
  quiet          a healthy run is not called a leak    cleared        it is no-leak
  never sure     a healthy run has no high suspect     explained      a filling twin's outlook is bounded
  adder          added_by has the inserting function   adder shown    so has the text report
  remover        removers has one, or is [] if none    module         the module that declares the holder

`

type options struct {
	leakhunt     string
	mode         mode
	casesDir     string
	cause        bool
	only         []string
	jobs         int
	keepDir      string
	replayDir    string
	maxPause     string
	captureFlags []string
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
	var runs []run
	if err == nil {
		runs, err = plan(opts)
	}
	if err != nil {
		fmt.Fprintln(stderr, "score:", err)
		return 2
	}
	met, err := score(ctx, opts, runs, stdout)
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
	flags.StringVar((*string)(&o.mode), "mode", string(modePID),
		"url: profiles alone; pid: URL and pid; pid-only; stripped: as pid, built with -s -w")
	flags.StringVar(&o.casesDir, "cases", filepath.Join("testdata", "fieldcases"),
		"a `folder` named fieldcases, realcases or fillcases")
	flags.BoolVar(&o.cause, "cause", false, "on realcases, score the leaks' adder, remover and module instead")
	flags.StringSliceVar(&o.only, "only", nil, "case `names`, separated by commas")
	flags.IntVar(&o.jobs, "jobs", 3, "programs watched at once")
	flags.StringVar(&o.keepDir, "keep", "", "keep each capture as `DIR`/NAME or DIR/NAME-fixed, replacing an earlier one")
	flags.StringVar(&o.replayDir, "replay", "",
		"score the captures kept in `DIR` with leakhunt analyze; give the mode that they were taken in")
	flags.StringVar(&o.maxPause, "max-pause", "", "a `duration` to pass on to leakhunt capture")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	own := flags.Args()
	if dash := flags.ArgsLenAtDash(); dash >= 0 {
		own, o.captureFlags = own[:dash], own[dash:]
	}
	if len(own) != 1 {
		return o, errors.New("name one leakhunt binary; see --help")
	}
	o.leakhunt = own[0]
	// The folder's name chooses the targets, and "." has none.
	var err error
	if o.casesDir, err = filepath.Abs(o.casesDir); err != nil {
		return o, err
	}
	return o, o.validate()
}

func (o options) validate() error {
	shapesCapture := o.keepDir != "" || o.maxPause != "" || len(o.captureFlags) > 0
	switch {
	case !slices.Contains(modes, o.mode):
		return fmt.Errorf("--mode %s: use url, pid, pid-only or stripped", o.mode)
	case o.targets() == nil:
		return fmt.Errorf("%s has no targets in mode %s; see --help", filepath.Base(o.casesDir), o.mode)
	case o.jobs < 1:
		return errors.New("--jobs must be at least 1")
	case o.replayDir != "" && shapesCapture:
		return errors.New("--replay captures nothing: leave out --keep, --max-pause and flags after --")
	}
	return nil
}

// score prints a line for each run, in order, then the totals. It reports
// whether every target is met.
func score(ctx context.Context, opts options, runs []run, out io.Writer) (bool, error) {
	work, err := os.MkdirTemp("", "score-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(work)
	observe := func(r run) report { return replay(ctx, opts, r, work) }
	if opts.replayDir == "" {
		if err := build(ctx, opts, runs, work); err != nil {
			return false, err
		}
		observe = func(r run) report { return watch(ctx, opts, r, work) }
	}

	totals := tally{}
	for i, pending := range observeAll(runs, opts.jobs, observe) {
		// After an interrupt, keep receiving: each run must end its program first.
		if rep := <-pending; ctx.Err() == nil {
			outcomes := opts.targets().applicable(judge(runs[i], rep))
			totals.add(outcomes)
			fmt.Fprintln(out, runLine(runs[i], rep, outcomes))
		}
	}
	if ctx.Err() != nil {
		return false, errors.New("interrupted")
	}
	line, met := totals.summary(opts.targets())
	fmt.Fprintf(out, "%s %s: %s\n", filepath.Base(opts.casesDir), opts.mode, line)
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
