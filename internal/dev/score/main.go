// Score runs a leakhunt binary on leaking programs and their healthy twins, and
// prints its accuracy.
//
//	go run ./internal/dev/score ./leakhunt --mode pid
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
       score --pin

Run a leakhunt binary on leaking programs and their healthy twins, and print its accuracy.

In a folder with a cases.json, each program is watched for 12 snapshots, a second apart; those of
wildcases get a default capture. The first suspect must be the leak, and the only one of medium or
high confidence. A "slow" case is too small to sample, so url mode leaves it out.
In a folder with an expected.json, each row says how it is run and what must hold: see testdata/README.md.
Exit status 0 means that every target of the chosen cases and mode is met.
Flags after -- go to leakhunt capture, as in "-- --no-trace".

  found          a leak's verdict is leak              never cleared  it is leak or inconclusive
  kind, holder   of the first suspect                  no wrong kind  its kind is right or general
  sure is right  if it is high, its kind and holder are right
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
	cause, past  bool
	only         []string
	topic        string
	show         bool
	record, pin  bool
	jobs         int
	keepDir      string
	replayDir    string
	captureFlags []string
}

// set is the name of the folder of cases.
func (o options) set() string { return filepath.Base(o.casesDir) }

func (o options) hasRows() bool { return exists(filepath.Join(o.casesDir, rowsFile)) }

// recordings are beside the folders of cases.
func (o options) recordings() recordings { return recordings{testdata: filepath.Dir(o.casesDir)} }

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
	if err == nil && !opts.pin {
		runs, err = plan(opts)
	}
	if err != nil {
		fmt.Fprintln(stderr, "score:", err)
		return 2
	}
	if opts.pin {
		err = opts.recordings().pin(opts.recordings().list(), stdout)
	} else {
		err = score(ctx, opts, runs, stdout)
	}
	if err == nil {
		return 0
	}
	if !errors.Is(err, errShort) {
		fmt.Fprintln(stderr, "score:", err)
	}
	return 1
}

func parseFlags(args []string, help io.Writer) (options, error) {
	var o options
	flags := pflag.NewFlagSet("score", pflag.ContinueOnError)
	flags.Usage = func() { fmt.Fprint(help, usage, flags.FlagUsages()) }
	flags.StringVar((*string)(&o.mode), "mode", string(modePID),
		"url: profiles alone; pid: URL and pid; pid-only; stripped: as pid, built with -s -w")
	flags.StringVar(&o.casesDir, "cases", filepath.Join("testdata", "fieldcases"),
		"a `folder` named fieldcases, realcases, fillcases, wildcases or jvm, or any with an expected.json")
	flags.BoolVar(&o.cause, "cause", false, "on realcases, score the leaks' adder, remover and module instead")
	flags.BoolVar(&o.past, "past", false, "stop each leak after a minute, take one snapshot, and score the first suspect's holder")
	flags.StringSliceVar(&o.only, "only", nil, "case `names`, separated by commas")
	flags.StringVar(&o.topic, "topic", "", "only the rows of expected.json with this `topic`")
	flags.BoolVar(&o.show, "show", false, "print each text report")
	flags.BoolVar(&o.record, "record", false, "store each capture, live or replayed, in testdata/recorded, and pin its answer")
	flags.BoolVar(&o.pin, "pin", false, "only pin the answers that this source gives to all recordings")
	flags.IntVar(&o.jobs, "jobs", 3, "programs watched at once; servers run one at a time")
	flags.StringVar(&o.keepDir, "keep", "", "keep each capture as `DIR`/RUN, replacing an earlier one")
	flags.StringVar(&o.replayDir, "replay", "",
		"score the captures kept in `DIR` with leakhunt analyze; give the mode that they were taken in")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	own := flags.Args()
	if dash := flags.ArgsLenAtDash(); dash >= 0 {
		own, o.captureFlags = own[:dash], own[dash:]
	}
	switch {
	case o.pin && (len(own) > 0 || flags.NFlag() > 1):
		return o, errors.New("--pin takes no binary and no other flag")
	case len(own) == 1:
		o.leakhunt = own[0]
	case !o.pin:
		return o, errors.New("name one leakhunt binary; see --help")
	}
	// The folder's name chooses the targets, and "." has none.
	var err error
	if o.casesDir, err = filepath.Abs(o.casesDir); err != nil {
		return o, err
	}
	return o, o.validate()
}

func (o options) validate() error {
	shapesCapture := o.keepDir != "" || len(o.captureFlags) > 0
	switch {
	case !slices.Contains(modes, o.mode):
		return fmt.Errorf("--mode %s: use url, pid, pid-only or stripped", o.mode)
	case o.targets() == nil:
		return fmt.Errorf("%s has no targets in mode %s; see --help", o.set(), o.mode)
	case o.past && (o.record || o.cause || o.hasRows() || o.set() == jvmSet || o.mode == modeURL):
		return errors.New("--past needs the heap graphs of Go cases, and goes with neither --record nor --cause")
	case o.jobs < 1:
		return errors.New("--jobs must be at least 1")
	case o.replayDir != "" && shapesCapture:
		return errors.New("--replay captures nothing: leave out --keep and flags after --")
	}
	return nil
}
