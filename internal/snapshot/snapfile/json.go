package snapfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/saved"
)

// maxJSONDepth allows a holder tree of 1,000 levels, at two brackets a level,
// which is far deeper than any summary and safe for recursive readers.
const maxJSONDepth = 2000

var errBadJSON = errors.New("the JSON is cut short or damaged")

// readJSON returns r's JSON as UTF-8, once it is known to be within the limits.
func (d *Decoder) readJSON(r io.Reader) ([]byte, error) {
	data, err := saved.ReadAll(r, d.limits.Bytes)
	if err != nil {
		return nil, err
	}
	if data, err = saved.UTF8(data); err != nil {
		return nil, err
	}
	data = bytes.TrimRight(data, "\x1a") // DOS's end of file
	return data, d.checkJSON(data)
}

// checkJSON counts records before they are allocated: the two bytes "{}" decode to a Holder of about 200
// bytes.
func (d *Decoder) checkJSON(data []byte) error {
	const membersPerRecord = 8
	var open []byte
	members := 0
	for i := 0; i < len(data); i++ {
		switch b := data[i]; b {
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			if open = append(open, b); len(open) > maxJSONDepth {
				return fmt.Errorf("%w: it nests more than %d deep", errBadJSON, maxJSONDepth)
			}
			members += membersPerRecord / 2
		case '}', ']':
			open = open[:max(len(open)-1, 0)]
		case ',':
			if members++; len(open) > 0 && open[len(open)-1] == '[' {
				members += membersPerRecord
			}
		}
	}
	return d.limits.Records(members / membersPerRecord)
}

func unmarshal(data []byte, into any) error {
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%w (%.120s)", errBadJSON, strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// readVersioned checks the format first, as a newer one may differ in any way.
func (d *Decoder) readVersioned(r io.Reader, into any) error {
	data, err := d.readJSON(r)
	if err != nil {
		return err
	}
	var version struct {
		Format int `json:"format"`
	}
	if err := unmarshal(data, &version); err != nil {
		return err
	}
	switch {
	case version.Format < 1:
		return errNoFormat
	case version.Format > formatVersion:
		return fmt.Errorf("this capture has format %d, newer than this leakhunt's format %d; %w", version.Format, formatVersion, errNewer)
	}
	return unmarshal(data, into)
}

func (d *Decoder) readGraph(r io.Reader) (*snapshot.Graph, error) {
	data, err := d.readJSON(r)
	if err != nil {
		return nil, err
	}
	var g *snapshot.Graph
	if err := unmarshal(data, &g); err != nil {
		return nil, err
	}
	if g == nil || !soundGraph(g) {
		return nil, errors.New("the graph has an empty node or an impossible size")
	}
	if !soundCode(g) {
		return nil, errors.New("the graph's code or timers have an empty frame, an impossible figure or no holder")
	}
	d.shareStacks(g.Holders)
	return g, nil
}

func (d *Decoder) shareStacks(holders []*snapshot.Holder) {
	for _, h := range holders {
		for i, site := range h.Sites {
			frames := make([]hashedFrame, len(site.Stack))
			for j, frame := range site.Stack {
				frames[j] = d.table.frame(*frame)
			}
			h.Sites[i].Stack, _ = d.table.stack(frames)
		}
		d.shareStacks(h.Children)
	}
}
