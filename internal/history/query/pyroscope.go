package query

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

const (
	heapType = "memory:inuse_space:bytes:space:bytes"
	// longestRange is half of what Pyroscope allows in one query by default.
	longestRange = 12 * time.Hour
	// Pyroscope sums the profiles of a step, so one must be well under the time between uploads.
	uploadStep = time.Second
)

// pyroscope is a client of Pyroscope's query service, for one selector's heap profiles.
type pyroscope struct {
	service  *endpoint.Service
	selector Selector
}

// An upload is one heap profile's total. It was taken in the uploadStep that ends at its time.
type upload struct {
	at    time.Time
	bytes int64
}

// call speaks the Connect protocol, which is a plain POST.
func (p pyroscope) call(ctx context.Context, method, contentType string, body []byte) ([]byte, error) {
	url := p.service.URL("/querier.v1.QuerierService/"+method, nil)
	request := &http.Request{Method: http.MethodPost, URL: url, Header: http.Header{"Content-Type": {contentType}}, ContentLength: int64(len(body))}
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body, _ = request.GetBody()
	reply, body, err := p.service.Do(ctx, request) //nolint:bodyclose // Do has closed it
	if err != nil || reply.StatusCode == http.StatusOK {
		return body, err
	}
	var refusal struct{ Message string }
	if json.Unmarshal(body, &refusal) == nil && refusal.Message != "" {
		return nil, fmt.Errorf("%s: %s: %.300s; check --match and --since, and any tenant's X-Scope-OrgID header", p.service, method, refusal.Message)
	}
	return nil, fmt.Errorf("%s: HTTP %d %s; check that this is Pyroscope's address", p.service, reply.StatusCode, http.StatusText(reply.StatusCode))
}

// A seriesRequest serves the methods Series and SelectSeries. Times are in Unix milliseconds.
type seriesRequest struct {
	Matchers      []string `json:"matchers,omitempty"`
	ProfileTypeID string   `json:"profileTypeID,omitempty"`
	LabelSelector string   `json:"labelSelector,omitempty"`
	Start         int64    `json:"start"`
	End           int64    `json:"end"`
	StepSeconds   float64  `json:"step,omitempty"`
}

// A seriesReply has the fields of both.
type seriesReply struct {
	LabelsSet []struct {
		Labels []struct{ Name, Value string }
	}
	Series []struct {
		Points []struct {
			Value     float64
			Timestamp json.Number
		}
	}
}

// askInParts asks about a long range a part at a time, the oldest first.
func (p pyroscope) askInParts(ctx context.Context, method string, r seriesRequest, start, end time.Time, take func(seriesReply)) error {
	for from := start; from.Before(end); from = from.Add(longestRange) {
		r.Start, r.End = from.UnixMilli(), min(from.Add(longestRange).UnixMilli(), end.UnixMilli())
		body, _ := json.Marshal(r) // strings and finite numbers cannot fail
		body, err := p.call(ctx, method, "application/json", body)
		if err != nil {
			return err
		}
		var reply seriesReply
		if err := json.Unmarshal(body, &reply); err != nil {
			return fmt.Errorf("%s: the reply to %s is not understood (%w); check that this is Pyroscope's address", p.service, method, err)
		}
		take(reply)
	}
	return nil
}

// instances returns the label sets that have heap profiles, each as the selector for it.
func (p pyroscope) instances(ctx context.Context, start, end time.Time) ([]string, error) {
	found := map[string]bool{}
	request := seriesRequest{Matchers: []string{p.selector.and(matcher{"__profile_type__", "=", heapType}).String()}}
	err := p.askInParts(ctx, "Series", request, start, end, func(reply seriesReply) {
		for _, set := range reply.LabelsSet {
			var s Selector
			for _, label := range set.Labels {
				// Pyroscope's own labels describe the type of profile, except the session id,
				// which identifies a process.
				if !strings.HasPrefix(label.Name, "__") || label.Name == "__session_id__" {
					s = append(s, matcher{label.Name, "=", label.Value})
				}
			}
			slices.SortFunc(s, func(a, b matcher) int { return strings.Compare(a.label, b.label) })
			found[s.String()] = true
		}
	})
	return slices.Sorted(maps.Keys(found)), err
}

// uploads lists every profile's time and total, in order.
func (p pyroscope) uploads(ctx context.Context, start, end time.Time) ([]upload, error) {
	var all []upload
	request := seriesRequest{ProfileTypeID: heapType, LabelSelector: p.selector.String(), StepSeconds: uploadStep.Seconds()}
	err := p.askInParts(ctx, "SelectSeries", request, start, end, func(reply seriesReply) {
		for _, series := range reply.Series {
			for _, point := range series.Points {
				if millis, err := point.Timestamp.Int64(); err == nil && point.Value > 0 && point.Value < mostBytes {
					all = append(all, upload{time.UnixMilli(millis).UTC(), int64(point.Value)})
				}
			}
		}
	})
	slices.SortStableFunc(all, func(a, b upload) int { return a.at.Compare(b.at) })
	// Both ends of a range count, so two parts can have the same profile.
	return slices.CompactFunc(all, func(a, b upload) bool { return a.at.Equal(b.at) }), err
}

// fetch returns the server's merge of an upload's instant, or nil if that is empty.
func (p pyroscope) fetch(ctx context.Context, u upload, decoder *snapfile.Decoder) (*snapshot.Snapshot, error) {
	const profileTypeID, labelSelector, start, end = 1, 2, 3, 4 // field numbers
	request := protowire.AppendString(protowire.AppendTag(nil, profileTypeID, protowire.BytesType), heapType)
	request = protowire.AppendString(protowire.AppendTag(request, labelSelector, protowire.BytesType), p.selector.String())
	request = protowire.AppendVarint(protowire.AppendTag(request, start, protowire.VarintType), uint64(u.at.Add(-uploadStep).UnixMilli()))
	// The ends are compared with nanoseconds, which a series rounds down.
	request = protowire.AppendVarint(protowire.AppendTag(request, end, protowire.VarintType), uint64(u.at.UnixMilli()+1))
	body, err := p.call(ctx, "SelectMergeProfile", "application/proto", request)
	if err != nil || len(body) == 0 {
		return nil, err
	}
	s, err := decoder.Read(bytes.NewReader(body), fmt.Sprintf("%s at %s", p.service, u.at.Format(time.RFC3339)))
	if err != nil || s.Heap == nil {
		return nil, err
	}
	s.Time = u.at // the reply has the query's end
	return s, nil
}

// isolateIn leaves one copy of the upload in a merge, and reports whether it holds nothing else. Until its
// blocks are compacted, Pyroscope can count a stored profile once for each copy, in the merge or in the list.
func (u upload) isolateIn(merge *snapshot.Heap) (alone, copied bool) {
	const mostCopies = 3 // the usual replication factor
	total := merge.InUseBytes()
	for copies := int64(2); copies <= mostCopies; copies++ {
		if u.bytes == copies*total {
			return true, true
		}
		uneven := func(s snapshot.Site) bool { return s.Bytes%copies != 0 }
		if total == copies*u.bytes && !slices.ContainsFunc(merge.Sites, uneven) {
			for i := range merge.Sites {
				merge.Sites[i].Bytes /= copies
				merge.Sites[i].Objects /= copies
			}
			return true, true
		}
	}
	return total == u.bytes, false
}
