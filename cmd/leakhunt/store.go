package main

import (
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/history/query"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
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
