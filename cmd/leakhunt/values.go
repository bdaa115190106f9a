package main

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/cli/showvalues"
)

const showValuesFlag = "show-values"

func addShowValuesFlag(cmd *cobra.Command) {
	cmd.Flags().Bool(showValuesFlag, false, "show keys, strings and other values from the heap, which may be secret; no capture folder gets any")
}

func showsValues(cmd *cobra.Command) bool {
	shown, _ := cmd.Flags().GetBool(showValuesFlag) // false for a command without the flag
	return shown
}

// inspectedCollections is how many of the largest have their values shown by inspect.
const inspectedCollections = 5

// newCollector returns nil without --show-values. The collector describes that many of the largest
// collections or, if largest is zero, the suspects.
func (o *output) newCollector(cmd *cobra.Command, largest int) *showvalues.Collector {
	if !showsValues(cmd) {
		return nil
	}
	return &showvalues.Collector{Largest: largest, Analysis: o.analysis()}
}

// annotateValues shows the values of the process that leads the report. Another's suspect may have the
// same path, but not the same members.
func (o *output) annotateValues(r *analyze.Result) {
	cmp.Or(o.valuesByPID[r.Target.PID], o.values).Annotate(r)
	for i, s := range r.Suspects {
		if s.PID != 0 && s.PID != r.Target.PID {
			r.Suspects[i].Values = nil
		}
	}
}

// keepValuesOut refuses a report with values inside the capture folder, which is safe to pass on.
func (o *output) keepValuesOut(dir string) error {
	for _, file := range o.files {
		if inner, err := filepath.Rel(resolved(dir), resolved(file)); o.values != nil && err == nil && filepath.IsLocal(inner) {
			return usageErrorf("with --show-values, --report %s would put application data in the capture folder; write it elsewhere", file)
		}
	}
	return nil
}

// resolved returns an absolute path, without the links in the part of it that exists.
func resolved(name string) string {
	name, _ = filepath.Abs(name)
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(resolved(parent), filepath.Base(name))
	}
	return name
}
