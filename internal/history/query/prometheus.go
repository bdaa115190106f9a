package query

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"

	"github.com/leakhunt/leakhunt/internal/history/fleet"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// DefaultTimeout is Prometheus's own limit on a query.
const DefaultTimeout = 2 * time.Minute

// A Query says which history to read.
type Query struct {
	URL      string
	Access   endpoint.Access
	Selector Selector
	// The history ends at Now, and is Since long.
	Now   time.Time
	Since time.Duration
}

// stepFor returns the shortest step that gives at most mostPoints, up to two hours. For a week that is
// 20 minutes, in which a heap is collected many times.
func stepFor(since time.Duration) time.Duration {
	const mostPoints = 600
	for _, minutes := range []time.Duration{2, 5, 10, 20, 30, 60} {
		if since <= mostPoints*minutes*time.Minute {
			return minutes * time.Minute
		}
	}
	return 2 * time.Hour
}

// prometheus is one reading of a server.
type prometheus struct {
	api   v1.API
	fleet *fleet.Fleet
	// mu guards what the queries add to: targets and warnings.
	mu       sync.Mutex
	targets  map[model.Fingerprint]*target
	warnings []string
}

// ReadFleet asks Prometheus, or a server with its API, for the memory of all that
// matches. An empty match is no error.
func ReadFleet(ctx context.Context, q Query) (*fleet.Fleet, error) {
	service, err := endpoint.NewService(q.URL, q.Access)
	if err != nil {
		return nil, err
	}
	defer service.Close()
	// Mimir and Thanos move a range to whole steps, and cache it if it is so already.
	step := stepFor(q.Since)
	end := q.Now.Truncate(step).UTC()
	f := &fleet.Fleet{Server: service.String(), Selector: q.Selector.String(), Start: end.Add(-q.Since).Truncate(step), End: end, Step: step}
	p := &prometheus{api: v1.NewAPI(service), fleet: f, targets: map[model.Fingerprint]*target{}}

	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(2) // others use the server too, and each reply is held whole
	for m, expression := range expressions(window{q.Selector, step}) {
		group.Go(func() error { return p.readRange(groupCtx, metric(m), expression) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	f.Instances = instancesOf(p.targets, step)
	if err := p.readLimits(ctx, q.Selector); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		f.Notes = append(f.Notes, snapshot.Note{Code: "no-limit", Message: "The memory limits could not be read: " + err.Error() + "."})
	}
	giveNames(f.Instances)
	slices.Sort(p.warnings)
	for _, warning := range slices.Compact(p.warnings) {
		f.Partial = true
		f.Notes = append(f.Notes, snapshot.Note{Code: "partial", Message: "The server warns, so data may be missing: " + warning})
	}
	return f, nil
}

func (p *prometheus) readRange(ctx context.Context, m metric, expression string) error {
	f := p.fleet
	value, warnings, _, err := p.api.QueryRange(ctx, expression, v1.Range{Start: f.Start.Add(f.Step), End: f.End, Step: f.Step})
	if err != nil {
		return p.explain(err)
	}
	matrix, ok := value.(model.Matrix)
	if !ok {
		return p.explain(errors.New("the reply is not a range of values"))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.warnings = append(p.warnings, warnings...)
	for _, series := range matrix {
		curve := curveOf(series)
		if len(curve) == 0 {
			continue
		}
		delete(series.Metric, model.MetricNameLabel) // VictoriaMetrics keeps it through some functions
		id := series.Metric.Fingerprint()
		if p.targets[id] == nil {
			p.targets[id] = &target{labels: series.Metric}
		}
		p.targets[id].add(m, curve)
	}
	return nil
}

// mostBytes is beyond any machine. Metrics write "no limit" as about 2^63.
const mostBytes = 1 << 50

// curveOf leaves out what is no size: NaN, infinite or negative.
func curveOf(series *model.SampleStream) fleet.Curve {
	if series == nil {
		return nil
	}
	curve := make(fleet.Curve, 0, len(series.Values))
	for _, pair := range series.Values {
		inOrder := len(curve) == 0 || pair.Timestamp.Unix() > curve.Last().Unix
		if inOrder && pair.Value >= 0 && pair.Value < mostBytes {
			curve = append(curve, fleet.Point{Unix: pair.Timestamp.Unix(), Value: int64(math.Round(float64(pair.Value)))})
		}
	}
	return curve
}

func (p *prometheus) explain(err error) error {
	if endpoint.IsFailure(err) || errors.Is(err, context.Canceled) {
		return err
	}
	remedy := "check that this is the address of Prometheus's API, without /api/v1 (Mimir's ends in /prometheus)"
	if refusal, ok := errors.AsType[*v1.Error](err); ok {
		switch refusal.Type {
		case v1.ErrBadData:
			remedy = "check --match"
		case v1.ErrExec, v1.ErrTimeout, v1.ErrCanceled, v1.ErrServer:
			remedy = "check the server, or ask for less with a narrower --match or a shorter --since"
		}
	}
	return fmt.Errorf("%s: %s; %s", p.fleet.Server, strings.TrimSpace(err.Error()), remedy)
}
