// Bench times leakhunt, as whole processes, beside the target's own garbage
// collector and the peer tools, and prints the ratios.
//
//	go run ./internal/dev/bench [LEAKHUNT] [--only capture,pause] [--scale 0.1]
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/leakhunt/leakhunt/internal/dev/subject"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

const usage = `usage: bench [LEAKHUNT] [flags]

Time leakhunt beside the target's forced GC, go tool pprof, gzip and, when grf is on PATH, goref.
Run it from the repository's root on an idle machine. Without LEAKHUNT it builds one. At full
scale the objects row needs about 12 GiB of memory. Targets are judged at full scale only.
The rows capture, servers and dense cover the heap reader in about five minutes; servers needs
traefik and rclone on PATH. budget, watch and recorder need Python and micromamba, and the last two
take an hour each.
Exit status 0 means that every row ran and no target was missed.

`

// A row is one piece of work, measured and printed.
type row struct {
	name string
	run  func(*bench, context.Context) error
}

var rows = []row{
	{"capture", (*bench).captureRow},
	{"servers", (*bench).serversRow},
	{"budget", (*bench).budgetRow},
	{"watch", (*bench).watchRow},
	{"recorder", (*bench).recorderRow},
	{"dense", (*bench).denseRow},
	{"pause", (*bench).pauseRow},
	{"trace", (*bench).traceRow},
	{"diff-large", (*bench).largeDiffRow},
	{"diff-small", (*bench).smallDiffRow},
	{"diff-growing", (*bench).growingDiffRow},
	{"objects", (*bench).objectsRow},
	{"goroutines", (*bench).goroutinesRow},
	{"snapshots", (*bench).snapshotsRow},
	{"shapes", (*bench).shapesRow},
	{"jvm", (*bench).jvmRow},
	{"history", (*bench).historyRow},
	// Last, since it holds a heap in this process, which any later child would inherit as its peak.
	{"explore", (*bench).exploreRow},
}

type bench struct {
	sheet
	leakhunt string
	// released is the last release's binary, if one was given.
	released      string
	only          []string
	scale         float64
	skipSlowPeers bool
	// work is a temporary folder for programs and inputs.
	work string
}

func main() {
	proc.Main()
	if len(os.Args) == 3 && os.Args[1] == guardCommand {
		if err := printEstimate(os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	b, err := parseFlags(os.Args[1:], os.Stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags(args []string, out io.Writer) (*bench, error) {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	b := &bench{}
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.Usage = func() { fmt.Fprint(out, usage, flags.FlagUsages()) }
	flags.StringSliceVar(&b.only, "only", names, "the `rows` to run, separated by commas")
	flags.Float64Var(&b.scale, "scale", 1, "multiplies the size of every input")
	flags.BoolVar(&b.skipSlowPeers, "skip-slow-peers", false, "leave out goref, and pprof on the large pair")
	flags.StringVar(&b.released, "released", "", "the last release's `binary`, for the budget row to compare with")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	for _, name := range b.only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("--only %s: use %s", name, strings.Join(names, ", "))
		}
	}
	if flags.NArg() > 1 {
		return nil, errors.New("name at most one leakhunt binary")
	}
	if !(b.scale > 0) {
		return nil, errors.New("--scale must be above 0")
	}
	b.leakhunt = flags.Arg(0)
	b.sheet = sheet{out: out, judged: b.scale == 1}
	return b, nil
}

// run goes on after a row fails, since the others take minutes to repeat.
func (b *bench) run(ctx context.Context) error {
	var err error
	if b.work, err = os.MkdirTemp("", "bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.work)
	if err := b.build(ctx); err != nil {
		return err
	}
	fmt.Fprintf(b.out, "%s %s/%s, %d cores, scale %g\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.scale)
	failed := 0
	for _, r := range rows {
		if !slices.Contains(b.only, r.name) {
			continue
		}
		fmt.Fprintf(b.out, "\n%s\n", r.name)
		if err := r.run(b, ctx); ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			b.line("FAILED", "%v", err)
			failed++
		}
	}
	if failed > 0 || b.missed > 0 {
		return fmt.Errorf("rows failed: %d, targets missed: %d", failed, b.missed)
	}
	return nil
}

func (b *bench) build(ctx context.Context) error {
	source := filepath.Join("testdata", "bigheap")
	if _, err := os.Stat(source); err != nil {
		return fmt.Errorf("%w; run from the repository's root", err)
	}
	if b.leakhunt == "" {
		b.leakhunt = b.path("leakhunt")
		if err := subject.Build(ctx, ".", b.leakhunt, "./cmd/leakhunt"); err != nil {
			return err
		}
	}
	return subject.Build(ctx, source, b.path("bigheap"), ".")
}

func (b *bench) path(name string) string { return filepath.Join(b.work, name) }

// scaled returns a full-scale size at the chosen scale.
func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }
