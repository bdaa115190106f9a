package report

import (
	"fmt"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/lists"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// A spikeView is a spike in words.
type spikeView struct {
	Title string
	Fatal bool
	// Size says how high it went, and for how long.
	Size, Holder, Advice string
	Sites                []siteView
	Evidence             []string
}

// spikeViews shows the worst few, fatal ones first. JSON has them all.
func spikeViews(r *analyze.Result) (fatal, survived []spikeView) {
	const mostOfEach = 2
	for _, s := range r.Spikes {
		v := newSpikeView(s)
		if s.PID != 0 && s.PID != r.Target.PID {
			v.Title += fmt.Sprintf(", in pid %d", s.PID)
		}
		if s.Fatal && len(fatal) < mostOfEach {
			fatal = append(fatal, v)
		} else if !s.Fatal && len(survived) < mostOfEach {
			survived = append(survived, v)
		}
	}
	return fatal, survived
}

func newSpikeView(s analyze.Spike) spikeView {
	v := spikeView{
		Title: "Spike at " + s.Time.UTC().Format("2006-01-02 15:04:05 UTC"), Fatal: s.Fatal, Sites: siteViews(s.Sites),
		Size:   fmt.Sprintf("%s in %s", units.Span(s.FromBytes, s.PeakBytes), render.Seconds(s.RiseSeconds)),
		Holder: shortName(s.Holder), Advice: render.Prose(s.Advice), Evidence: lists.Map(s.Evidence, render.Prose),
	}
	switch {
	case s.OutOfMemory:
		v.Size += ", and then the process was killed for lack of memory"
	case s.Fatal:
		v.Size += ", and then the process ended"
	default:
		v.Size += ", and over within " + render.Seconds(s.Seconds)
	}
	return v
}

func (p *printer) spikes(spikes []spikeView) {
	for _, s := range spikes {
		p.Heading(s.Title)
		p.Fact("RSS", s.Size, p.Plain)
		p.Fact("held by", s.Holder, p.Name)
		p.sites(s.Sites)
		p.Fact("fix", s.Advice, p.Strong)
		p.evidence(s.Evidence, inFull)
	}
}

func (d *document) spikes(spikes []spikeView) {
	for _, s := range spikes {
		d.Block("### " + render.Sentence(s.Title))
		d.Block(render.Fact("RSS", render.Sentence(s.Size)), render.Fact("Held by", render.Code(s.Holder)), allocated(s.Sites))
		d.findings(s.Evidence, s.Advice)
		d.stacks(s.Sites)
	}
}
