package snapfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/saved"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/text"
)

const heapEndMissing = "The profile's end is missing, but all of its memory in use is accounted for."

func (d *Decoder) readText(data []byte) (*snapshot.Snapshot, error) {
	plain, err := saved.Text(data)
	if err != nil {
		return nil, err
	}
	p, err := text.Read(plain, d.limits)
	if err != nil {
		return nil, err
	}
	switch p.Kind {
	case text.Legacy:
		return d.fromPprof(p.Legacy)
	case text.Heap:
		return d.heapOfText(p)
	case text.Classes:
		return classesOfText(p), nil
	default:
		return d.goroutinesOfText(p)
	}
}

// eachSample calls add with each sample and its frames, which add must not keep.
func (d *Decoder) eachSample(p *text.Profile, add func(text.Sample, []hashedFrame) error) error {
	frames := make([]hashedFrame, len(p.Frames))
	for i, f := range p.Frames {
		frames[i] = d.table.frame(f)
	}
	var stack []hashedFrame
	for _, sample := range p.Samples {
		stack = stack[:0]
		for _, i := range sample.Stack {
			stack = append(stack, frames[i])
		}
		if err := add(sample, stack); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) heapOfText(p *text.Profile) (*snapshot.Snapshot, error) {
	b := d.newBuilder(0)
	err := d.eachSample(p, func(sample text.Sample, stack []hashedFrame) error {
		if p.FreedCut {
			sample.AllocatedBytes = 0 // a part of its total would look like a restart
		}
		return b.addSite(stack, snapshot.Site{Bytes: sample.Bytes, Objects: sample.Count, AllocatedBytes: sample.AllocatedBytes})
	})
	if err != nil {
		return nil, err
	}
	s := b.heapSnapshot(p.PeriodBytes)
	s.Target.Program = strings.Clone(programName(p.Executable))
	s.Memory = p.Memory
	if p.FreedCut {
		s.Notes = []snapshot.Note{{Code: "cut", Message: heapEndMissing}}
	}
	return s, nil
}

func (d *Decoder) goroutinesOfText(p *text.Profile) (*snapshot.Snapshot, error) {
	all, leaked := d.newBuilder(0), d.newBuilder(0)
	err := d.eachSample(p, func(sample text.Sample, stack []hashedFrame) error {
		err := all.addGoroutines(stack, sample.Count, sample.State)
		if err == nil && sample.Leaked {
			err = leaked.addGoroutines(stack, sample.Count, sample.State)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s := all.goroutineSnapshot(p.Kind == text.LeakedGoroutines)
	if leaked.groups != nil {
		s.LeakedGoroutines = leaked.groups
	}
	if s.Incomplete = p.Cut; p.Cut {
		s.Notes = []snapshot.Note{{Code: "cut", Message: "The goroutine dump seems cut short, so its counts may be low. " +
			"Go stops debug=2 at 64 MiB: save /debug/pprof/goroutine without it."}}
	}
	return s, nil
}

// classesOfText sums the classes of one name, of which each class loader has its own.
func classesOfText(p *text.Profile) *snapshot.Snapshot {
	s := &snapshot.Snapshot{Target: snapshot.Target{Runtime: snapshot.RuntimeJVM, PID: p.PID}, Incomplete: p.Cut}
	index := map[string]int{}
	for _, c := range p.Classes {
		i, ok := index[c.Type]
		if !ok {
			i, index[c.Type] = len(s.Classes), len(s.Classes)
			s.Classes = append(s.Classes, snapshot.TypeUsage{Type: strings.Clone(c.Type)})
		}
		s.Classes[i].Objects += c.Objects
		s.Classes[i].ShallowBytes += c.ShallowBytes
	}
	slices.SortStableFunc(s.Classes, func(a, b snapshot.TypeUsage) int { return cmp.Compare(b.ShallowBytes, a.ShallowBytes) })
	if p.Cut {
		s.Notes = []snapshot.Note{{Code: "cut", Message: "The class histogram ends before its total, so smaller classes are missing. Save all of it, without head."}}
	}
	return s
}
