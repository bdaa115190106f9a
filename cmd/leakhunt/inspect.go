package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/read/input"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/report"
)

func newInspectCommand() *cobra.Command {
	var in inputs
	var flags inspectFlags
	cmd := &cobra.Command{
		Use:   "inspect INPUT...",
		Short: "Show a heap's histogram, dominator tree, holders and paths from the roots",
		Long: `Inspect shows what is in a heap, without judging it. It needs a heap graph: a
capture taken with --pid, a core file or a JVM heap dump. Of several snapshots
it describes the last, with the change since the first.

The views allocations and functions need only a heap profile. A goroutine dump
gives the view goroutines, and a JVM's class histogram the view histogram.`,
		Example: `  # Types, dominators, holders and goroutines
  leakhunt inspect leakhunt-20260102-150405

  # Who holds the sessions?
  leakhunt inspect leakhunt-20260102-150405 --paths-to main.Session

  # Three levels of the holder tree, from every name with "cache" in it
  leakhunt inspect app.hprof --view holders --name cache --depth 3`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageErrorf("inspect needs a capture folder, a core file or a JVM heap dump")
			}
			return flags.check(cmd)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			files, values := in.options(cmd), new(output).newCollector(cmd, inspectedCollections)
			files.Visitor = values.Visitor()
			snapshots, err := input.Load(cmd.Context(), args, files)
			if err != nil {
				return err
			}
			inspection, err := analyze.Inspect(snapshots, flags.options(cmd))
			if err != nil {
				return explainInspectError(err, snapshots)
			}
			values.AnnotateInspection(inspection)
			return printReport(cmd.OutOrStdout(), flags.format, func(w io.Writer, o report.Options) error {
				return report.WriteInspection(w, inspection, o)
			})
		},
	}
	in.addFlags(cmd)
	in.guardMemory(cmd)
	flags.add(cmd)
	addShowValuesFlag(cmd)
	return cmd
}

type inspectFlags struct {
	format, name, pathsTo string
	views                 []string
	depth, top            uint16
	minPercent            float64
}

var textOrJSON = []string{string(report.Text), string(report.JSON)}

var viewNames = lists.Map(analyze.Views(), func(v analyze.View) string { return string(v) })

func (f *inspectFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", string(report.Text), "print in this `FORMAT`: text, or json, which is complete unless limited by flag")
	flags.StringSliceVar(&f.views, "view", nil, "show only these `VIEWS`: "+strings.Join(viewNames, ", "))
	flags.StringVar(&f.name, "name", "", "show only names that contain this `PATTERN` (any case, * for any text)")
	flags.StringVar(&f.pathsTo, "paths-to", "", "show the paths from the roots to objects of this `TYPE`")
	flags.Uint16Var(&f.depth, "depth", 12, "show `N` levels of a tree, from its roots or from each match; 0 for all")
	flags.Uint16Var(&f.top, "top", 20, "show the largest `N` rows of a table; 0 for all")
	flags.Float64Var(&f.minPercent, "min-percent", 1, "sum up branches under `P` percent of a tree or of its matches")
	offerChoices(cmd, "format", textOrJSON)
	offerChoices(cmd, "view", viewNames)
}

func (f *inspectFlags) check(cmd *cobra.Command) error {
	for _, v := range f.views {
		if !slices.Contains(viewNames, v) {
			return usageErrorf("--view %q is not one of %s", v, strings.Join(viewNames, ", "))
		}
	}
	switch inRange := f.minPercent >= 0 && f.minPercent <= 100; {
	case !inRange:
		return usageErrorf("--min-percent must be from 0 to 100")
	case !slices.Contains(textOrJSON, f.format):
		return usageErrorf("--format %q is not text or json; \"leakhunt analyze --format html\" has these views to click through", f.format)
	case cmd.Flags().Changed("paths-to") && (f.name != "" || len(f.views) > 0):
		return usageErrorf("--paths-to TYPE is short for --view paths --name TYPE: give one or the other")
	}
	return nil
}

func (f *inspectFlags) options(cmd *cobra.Command) analyze.InspectOptions {
	o := analyze.InspectOptions{Name: f.name}
	for _, v := range f.views {
		o.Views = append(o.Views, analyze.View(v))
	}
	isText := f.format == string(report.Text)
	if cmd.Flags().Changed("paths-to") {
		o.Views, o.Name = []analyze.View{analyze.ViewPaths}, f.pathsTo
	} else if isText && len(o.Views) == 0 {
		// The paths view is left out: with the paths of every type, it would bury the rest.
		o.Views = []analyze.View{analyze.ViewHistogram, analyze.ViewDominators, analyze.ViewHolders, analyze.ViewGoroutines}
	}
	// The default limits are for a screen. A script would take them for all there is.
	if isText || cmd.Flags().Changed("depth") {
		o.Depth = int(f.depth)
	}
	if isText || cmd.Flags().Changed("top") {
		o.Top = int(f.top)
	}
	if isText || cmd.Flags().Changed("min-percent") {
		o.MinShare = f.minPercent / 100
	}
	return o
}

// explainInspectError names the input by its Source, which has no credentials.
func explainInspectError(err error, snapshots []*snapshot.Snapshot) error {
	name := "the input"
	if n := len(snapshots); n > 0 && snapshots[n-1].Source != "" {
		name = snapshots[n-1].Source
	}
	if errors.Is(err, analyze.ErrNoGraph) {
		instead := "see who allocated with --view allocations"
		if !slices.ContainsFunc(snapshots, func(s *snapshot.Snapshot) bool { return s.Heap != nil }) {
			instead = "give this input to analyze"
		}
		return fmt.Errorf("%s: %w; take one with \"leakhunt capture --pid PID\", or %s", name, err, instead)
	}
	if errors.Is(err, analyze.ErrNoHeapProfile) {
		return fmt.Errorf("%s: %w; the views allocations and functions need one, so choose another --view", name, err)
	}
	return err
}
