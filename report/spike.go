package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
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
	duration := func(seconds float64) string { return units.Duration(time.Duration(seconds * float64(time.Second))) }
	v := spikeView{
		Title: "Spike at " + s.Time.Format("2006-01-02 15:04:05 MST"), Fatal: s.Fatal,
		Size:   fmt.Sprintf("%s -> %s in %s", units.Bytes(s.FromBytes), units.Bytes(s.PeakBytes), duration(s.RiseSeconds)),
		Holder: shortName(s.Holder), Advice: render.Prose(s.Advice), Evidence: render.Map(s.Evidence, render.Prose),
	}
	switch {
	case s.OutOfMemory:
		v.Size += ", and then the process was killed for lack of memory"
	case s.Fatal:
		v.Size += ", and then the process ended"
	default:
		v.Size += ", and over within " + duration(s.Seconds)
	}
	for _, site := range s.Sites {
		if len(site.Stack) > 0 {
			v.Sites = append(v.Sites, newSiteView(site))
		}
	}
	return v
}

func (p *printer) spikes(spikes []spikeView) {
	for _, s := range spikes {
		p.Heading(s.Title)
		p.Hang(p.Label("RSS"), s.Size, p.Plain)
		if s.Holder != "" {
			p.Hang(p.Label("held by"), s.Holder, p.Name)
		}
		p.sites(s.Sites)
		p.Hang(p.Label("fix"), s.Advice, p.Strong)
		label := "evidence"
		for _, sentence := range s.Evidence {
			p.Hang(p.Label(label)+"- ", sentence, p.Plain)
			label = ""
		}
	}
}

func (d *document) spikes(spikes []spikeView) {
	for _, s := range spikes {
		d.Block("### " + render.Sentence(s.Title))
		facts := []string{"- **RSS:** " + render.Sentence(s.Size)}
		if s.Holder != "" {
			facts = append(facts, "- **Held by:** "+render.Code(s.Holder))
		}
		if len(s.Sites) > 0 {
			line := s.Sites[0].Line
			facts = append(facts, strings.TrimSpace("- **Allocated:** "+render.Code(line.Function)+" "+render.Code(line.Place)))
		}
		d.Block(append(facts, render.Map(s.Evidence, render.Bullet)...)...)
		d.Block("**Fix:** " + render.Sentence(s.Advice))
		d.stacks(s.Sites[:min(len(s.Sites), markdownSites)])
	}
}
