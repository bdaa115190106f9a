package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/leakhunt/leakhunt/internal/history/query"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// pyroscopeFlags are the flags that analyze takes for a Pyroscope server, and for no other input.
type pyroscopeFlags struct {
	store storeFlags
	names []string
	// query is nil if the inputs are not Pyroscope.
	query *query.Query
}

// addFlags must come before the command's other flags.
func (p *pyroscopeFlags) addFlags(cmd *cobra.Command) {
	p.store.addFlags(cmd)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		flag.Usage = "Pyroscope: " + flag.Usage
		p.names = append(p.names, flag.Name)
	})
}

func (p *pyroscopeFlags) parse(cmd *cobra.Command, args []string) error {
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, query.PyroscopePrefix) }) {
		if i := slices.IndexFunc(p.names, cmd.Flags().Changed); i >= 0 {
			return usageErrorf("--%s is only for an input of the form %sURL", p.names[i], query.PyroscopePrefix)
		}
		return nil
	}
	if len(args) > 1 {
		return usageErrorf("give %sURL by itself, without other inputs", query.PyroscopePrefix)
	}
	query, err := p.store.parse(strings.TrimPrefix(args[0], query.PyroscopePrefix))
	p.query = &query
	return err
}

func (p *pyroscopeFlags) report(cmd *cobra.Command, limits snapfile.Limits, out *output) error {
	series, err := query.ReadProfiles(cmd.Context(), *p.query, limits)
	if errors.Is(err, query.ErrNoProfiles) {
		return out.gate().Undecided(err)
	} else if err != nil {
		return err
	}
	out.mayMixRuns, out.target.IsStore = series.MayMixRuns, true
	return out.report(cmd, series.Snapshots, series.Notes...)
}
