package showvalues

import (
	"hash/maphash"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
)

const (
	// mostListed bounds the members that are recorded, to take under a second. A member without an
	// identity must be hashed by its content, which counts as readCost members.
	mostListed, readCost = 2_000_000, 20
	// mostRead is the sample's size. It gives a share to within about three percentage points.
	mostRead = 1000
	// mostCompared of the older members are read, to see what only the new ones have.
	mostCompared = 100
	// These bound the values read from one member. memberValues, to describe it, is enough to reach the
	// socket of a TLS connection. identityValues, to hash it, covers a key with its record.
	memberValues, identityValues = 600, 40

	mostPatterns, mostExamples = 10, 3
	// A member of up to fewFields is shown whole.
	fewFields, mostFields = 12, 40
)

var identitySeed = maphash.MakeSeed()

// A census counts members by identity. It is nil for a collection that was too long to list.
type census map[uint64]int32

// A reading describes one collection of one snapshot.
type reading struct {
	flattener *contents.Flattener
	at        heapgraph.Place
}

// A sample is a uniform random choice of mostRead out of any number of members.
type sample struct {
	members []contents.Value
	count   int64
	// old has some of the members that were there before, if these are new.
	old   []contents.Value
	isNew bool
}

func (s *sample) add(v contents.Value, random *rand.Rand) {
	if s.count++; len(s.members) < mostRead {
		s.members = append(s.members, v)
	} else if i := random.Int64N(s.count); i < mostRead {
		s.members[i] = v
	}
}

// choose samples the members that are not in before or, if none is, all of them.
func (r reading) choose(members iter.Seq[contents.Value], before census) (sample, census) {
	all, old, fresh := sample{}, sample{}, sample{isNew: true}
	now, budget, random := census{}, mostListed, rand.New(rand.NewPCG(1, 1))
	for v := range members {
		all.add(v, random)
		if budget--; budget < 0 {
			now = nil
			continue
		}
		if v.Identity == 0 {
			v.Identity, budget = r.contentHash(v), budget-readCost
		}
		if now[v.Identity]++; now[v.Identity] > before[v.Identity] {
			fresh.add(v, random)
		} else {
			old.add(v, random)
		}
	}
	if before == nil || now == nil || fresh.count == 0 {
		return all, now
	}
	fresh.old = first(old.members, mostCompared)
	return fresh, now
}

// contentHash goes by a member's strings and a map's key, which seldom change.
func (r reading) contentHash(member contents.Value) uint64 {
	var h maphash.Hash
	h.SetSeed(identitySeed)
	for _, leaf := range r.flattener.Leaves(member, r.at, identityValues) {
		if leaf.Kind != contents.Plain || leaf.Field == "" || member.Kind == contents.Entry && leaf.Field == "key" {
			maphash.WriteComparable(&h, leaf.Text)
		}
	}
	return h.Sum64()
}

func (r reading) describe(s sample) analyze.Values {
	out, old := r.read(s.members), r.read(s.old)
	out.New, out.Members = s.isNew, s.count
	out.Patterns = first(commonest(out.Patterns, out.Read, contrastOf(old.Patterns, len(s.old))), mostPatterns)
	return out
}

// read returns all the patterns of some members, without their credentials.
func (r reading) read(members []contents.Value) analyze.Values {
	out := analyze.Values{Read: int64(len(members)), Patterns: []analyze.Pattern{}, Examples: [][]analyze.FieldValue{}}
	byField := map[string][]*text{}
	var peers []*text
	for i, member := range members {
		leaves := r.flattener.Leaves(member, r.at, memberValues)
		for j := range leaves {
			leaves[j].Value = leaves[j].Hidden()
		}
		if isDue := i*mostExamples >= len(out.Examples)*len(members); isDue && len(leaves) > 0 {
			out.Examples = append(out.Examples, example(slices.Clone(leaves)))
		}
		for _, leaf := range nameByKeys(leaves) {
			if leaf.Kind == contents.Peer {
				peers = append(peers, &text{member: i, raw: leaf.Text})
			} else if leaf.Kind == contents.String && leaf.Text != "" {
				byField[leaf.Field] = append(byField[leaf.Field], newText(i, leaf.Text))
			}
		}
	}
	for _, field := range slices.Sorted(maps.Keys(byField)) {
		out.Patterns = append(out.Patterns, patternsOf(field, byField[field])...)
	}
	out.Peers = first(peersOf(peers), mostPatterns)
	return out
}

// example lists a member's fields. If there are too many, it drops those that are zero, and then the deepest.
func example(leaves []contents.Leaf) (fields []analyze.FieldValue) {
	if len(leaves) > fewFields {
		leaves = slices.DeleteFunc(leaves, func(l contents.Leaf) bool { return l.IsZero() })
	}
	for _, leaf := range first(leaves, mostFields) {
		fields = append(fields, analyze.FieldValue{Field: contents.Printable(leaf.Name), Value: leaf.Shown()})
	}
	return fields
}

func first[T any](list []T, n int) []T { return list[:min(len(list), n)] }
