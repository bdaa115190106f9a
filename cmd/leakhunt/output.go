package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/locale"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/cli/gate"
	"github.com/leakhunt/leakhunt/internal/cli/showvalues"
	"github.com/leakhunt/leakhunt/internal/cli/sourcelines"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
	"github.com/leakhunt/leakhunt/report"
)

var (
	formatNames       = []string{string(report.Text), string(report.JSON), string(report.Markdown), string(report.HTML)}
	formatOfExtension = map[string]report.Format{
		".txt": report.Text, ".json": report.JSON, ".md": report.Markdown, ".markdown": report.Markdown, ".html": report.HTML, ".htm": report.HTML,
	}
)

// output holds the flags that all reporting commands share.
type output struct {
	format      string
	files       []string
	ignore      []string
	sourceRoots []string
	// localPID is a process on this machine, among whose files its source may be.
	localPID   int
	failOnLeak bool
	maxGrowth  sizeFlag
	detect     rateFlag
	limit      sizeFlag
	// changes adds the table of what grew and shrank.
	changes bool
	// target is for the commands that the report suggests.
	target plumbing.Target
	// mayMixRuns is passed on to the analyser.
	mayMixRuns bool
	// values is nil without --show-values.
	values *showvalues.Collector
	// valuesByPID takes its place for the programs of a command.
	valuesByPID map[int]*showvalues.Collector
}

func (o *output) addFlags(cmd *cobra.Command) {
	o.addReportFlags(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&o.ignore, "ignore", nil, "accept a suspect, by id or by a `PATTERN` (with *) for its holder or function; repeatable")
	flags.StringArrayVar(&o.sourceRoots, "source-root", nil, "show source lines from files under `DIR` (default: the current folder); repeatable")
	_ = cmd.MarkFlagDirname("source-root") // fails only for a flag that does not exist
}

// addLiveFlags adds those of capture and watch to addFlags's.
func (o *output) addLiveFlags(cmd *cobra.Command) {
	o.addFlags(cmd)
	cmd.Flags().Var(&o.detect, "detect", "give no-leak only once a leak of this rate, such as 20MiB/h, would show")
	cmd.Flags().Var(&o.limit, "limit", "forecast against this memory limit, in place of the cgroup's")
}

// addReportFlags leaves out the flags that need suspects.
func (o *output) addReportFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.format, "format", string(report.Text), "print the report in this `FORMAT`: "+strings.Join(formatNames, ", "))
	flags.StringArrayVar(&o.files, "report", nil, "also write the report to `FILE` (.html, .md, .json or .txt); repeatable")
	flags.BoolVar(&o.failOnLeak, "fail-on-leak", false, "exit with status 3 on a leak, or 4 if there is no verdict")
	flags.Var(&o.maxGrowth, "fail-on-growth", "exit with status 3 if memory grew by more than SIZE, or 4 if that is unknown")
	offerChoices(cmd, "format", formatNames)
}

// check finds wrong flags before any slow work.
func (o *output) check() error {
	if !slices.Contains(formatNames, o.format) {
		return usageErrorf("--format %q is not one of %s", o.format, strings.Join(formatNames, ", "))
	}
	for _, file := range o.files {
		if formatOfFile(file) == "" {
			return usageErrorf("--report %q must end in .html, .md, .json or .txt", file)
		}
		// The capture may be an input, or not be written yet.
		if name := filepath.Base(file); name == "manifest.json" || name == "snapshot.json" {
			return usageErrorf("--report %s has the name of a capture's own file; choose another name", file)
		}
	}
	if o.limit.set && o.limit.bytes == 0 {
		return usageErrorf("--limit must be above 0")
	}
	for _, root := range o.sourceRoots {
		if info, err := os.Stat(root); err != nil || !info.IsDir() {
			return usageErrorf("--source-root %q is not a folder", root)
		}
	}
	return nil
}

func formatOfFile(name string) report.Format {
	return formatOfExtension[strings.ToLower(filepath.Ext(name))]
}

func (o *output) wantsHTML() bool {
	return report.Format(o.format) == report.HTML || slices.ContainsFunc(o.files, func(file string) bool { return formatOfFile(file) == report.HTML })
}

// report analyses the snapshots, writes every report, and applies the gate.
func (o *output) report(cmd *cobra.Command, snapshots []*snapshot.Snapshot, notes ...snapshot.Note) error {
	if len(snapshots) == 0 {
		return o.gate().Undecided(errors.New("no snapshot was taken, so there is nothing to report"))
	}
	result := o.judge(snapshots)
	result.Notes = append(result.Notes, notes...)
	o.source().Annotate(result)
	o.annotateValues(result)
	var inspection *analyze.Inspection
	if o.wantsHTML() {
		// The first process leads the report. This fails only without a heap, and then there is nothing to explore.
		inspection, _ = analyze.Inspect(plumbing.Of(result).Processes[0], analyze.InspectOptions{Views: analyze.Views()})
	}
	failure := o.write(cmd.OutOrStdout(), func(w io.Writer, options report.Options) error {
		options.Changes, options.Inspection = o.changes, inspection
		return report.Write(w, result, options)
	})
	return cmp.Or(failure, o.gate().JudgeCapture(result, o.analysis()))
}

// liveFailure gives no verdict, and not a failure, for a run that was interrupted or lost its program too soon.
func (o *output) liveFailure(cmd *cobra.Command, err error) error {
	if errors.Is(err, capture.ErrEndedEarly) || cmd.Context().Err() != nil {
		return o.gate().Undecided(err)
	}
	return err
}

func (o *output) source() sourcelines.Finder { return sourcelines.NewFinder(o.sourceRoots, o.localPID) }

// analysis returns the options for every analysis that a command runs.
func (o *output) analysis() analyze.Options {
	options := o.source().Options(o.ignore)
	inner := plumbing.Of(&options)
	inner.Target, inner.MayMixRuns = o.target, o.mayMixRuns
	inner.DetectBytesPerSecond, inner.LimitBytes = o.detect.bytesPerSecond, o.limit.bytes
	return options
}

func (o *output) judge(snapshots []*snapshot.Snapshot) *analyze.Result {
	options := o.analysis()
	// The pid is the target's last word. A suggested command must not name a process that has ended.
	if target := &plumbing.Of(&options).Target; o.localPID != 0 && !isRunning(o.localPID) {
		target.Arguments = strings.TrimSuffix(target.Arguments, strconv.Itoa(o.localPID)) + "PID"
	}
	return analyze.Analyze(snapshots, options)
}

func isRunning(pid int) bool {
	process, err := proc.Open(pid)
	if err != nil {
		return false
	}
	defer process.Close()
	return process.Alive()
}

func (o *output) gate() gate.Gate {
	g := gate.Gate{OnLeak: o.failOnLeak}
	if o.maxGrowth.set {
		g.MaxGrowthBytes = &o.maxGrowth.bytes
	}
	return g
}

// write renders to stdout and to each --report file. One report that cannot be
// written does not cost the others.
func (o *output) write(stdout io.Writer, render func(io.Writer, report.Options) error) error {
	return cmp.Or(printReport(stdout, o.format, render), o.writeFiles(render))
}

func printReport(stdout io.Writer, format string, render func(io.Writer, report.Options) error) error {
	if err := render(stdout, terminalOptions(stdout, format)); err != nil && !isClosedPipe(err) {
		return fmt.Errorf("printing the report: %w", err)
	}
	return nil
}

func (o *output) writeFiles(render func(io.Writer, report.Options) error) (failure error) {
	for _, file := range o.files {
		var text bytes.Buffer
		err := render(&text, report.Options{Format: formatOfFile(file), ASCII: locale.NeedsASCII()})
		if err == nil {
			err = writeReportFile(file, text.Bytes())
		}
		if err != nil {
			failure = cmp.Or(failure, reportFileError(file, err))
		}
	}
	return failure
}

// isClosedPipe recognises a reader that has seen enough, as with "| head".
func isClosedPipe(err error) bool {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	return errors.Is(err, syscall.EPIPE) || runtime.GOOS == "windows" && (errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData))
}

// offerChoices lets the shell complete a flag's value.
func offerChoices(cmd *cobra.Command, flag string, choices []string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}
