package main

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/leakhunt/leakhunt/internal/history/query"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// historyEnd is a variable for tests.
var historyEnd = time.Now

// storeFlags are the flags of the commands that read Prometheus or Pyroscope.
type storeFlags struct {
	connection   connectionFlags
	match, since string
}

func (s *storeFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.match, "match", "", "read the server's series whose labels match `SELECTOR`, such as '{job=\"api\"}'")
	cmd.Flags().StringVar(&s.since, "since", "7d", "read the server's last `DURATION`, such as 36h or 14d")
	s.connection.addFlags(cmd, query.DefaultTimeout)
}

func (s *storeFlags) parse(url string) (q query.Query, err error) {
	// A shorter history has too few points to show a trend. The upper bound keeps a thousand instances
	// within memory.
	const leastSince, mostSince = 10 * time.Minute, 90 * 24 * time.Hour
	if err := endpoint.CheckURL(url); err != nil {
		return q, usageErrorf("the server's URL is not valid; write it as host:9090 or https://host/path, and percent-encode any password")
	}
	if s.match == "" {
		return q, usageErrorf(`--match is needed, to say which instances to read: --match '{job="api"}'`)
	}
	if q.Selector, err = query.ParseSelector(s.match); err != nil {
		return q, usageErrorf("--match: %w", err)
	}
	since, err := model.ParseDuration(s.since)
	if q.Since = time.Duration(since); err != nil || q.Since < leastSince || q.Since > mostSince {
		return q, usageErrorf("--since %q is not a duration from 10m to 90d, in whole units as in 1d12h", s.since)
	}
	q.URL, q.Now = url, historyEnd()
	q.Access, err = s.connection.parse()
	return q, err
}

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
