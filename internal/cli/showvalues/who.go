package showvalues

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
)

// These end the names of the fields that say what was asked for, and who asked.
var (
	routeNouns  = symbol.NewVocabulary("path uri url route endpoint topic subject queue query")
	senderNouns = symbol.NewVocabulary("agent user username role tenant namespace client service label origin referer owner job")
)

// nameByKeys gives the values of an inner map the name of their key, where that says who: "Header[User-Agent]".
// It drops the keys that it has used.
func nameByKeys(leaves []contents.Leaf) []contents.Leaf {
	for i, key := range leaves {
		entry, isKey := strings.CutSuffix(key.Name, "].key")
		if !isKey || key.Kind != contents.String || !routeNouns.Ends(key.Text) && !senderNouns.Ends(key.Text) {
			continue
		}
		for j, leaf := range leaves {
			if strings.HasPrefix(leaf.Name, entry+"].value") {
				leaves[j].Field, leaves[i].Text = strings.TrimSuffix(key.Field, "].key")+key.Text+"]", ""
			}
		}
	}
	return leaves
}

// A contrast has the share of the members that were there before, for each pattern. It is nil without any.
type contrast map[[2]string]float64

func contrastOf(old []analyze.Pattern, members int) contrast {
	if members == 0 {
		return nil
	}
	c := contrast{}
	for _, p := range old {
		c[[2]string{p.Field, p.Pattern}] = float64(p.Count) / float64(members)
	}
	return c
}

// telling scores how much a pattern says of who makes the members. Its field may be named for that, the
// older members may lack it, or its text may differ from member to member, which is often why there are so many.
func (c contrast) telling(p analyze.Pattern, members int64) (score int) {
	const longestName = 100 // a longer text is a payload
	if p.Pattern == mask || len(p.Pattern) > longestName || strings.Contains(p.Pattern, contents.HiddenText) {
		return 0
	}
	isOfMost, field := 2*p.Count > members, strings.ReplaceAll(p.Field, "[", ".") // a key counts as a name
	switch {
	case isOfMost && routeNouns.Ends(field):
		score = 6
	case isOfMost && senderNouns.Ends(field):
		score = 5
	case p.Distinct > 1 && p.Distinct*rarest >= p.Count:
		score = 3
	case !strings.HasSuffix(p.Field, "].key"): // the keys of an inner map are more often its structure
		score = 1
	}
	if c != nil && isOfMost && 2*c[[2]string{p.Field, p.Pattern}]*float64(members) < float64(p.Count) {
		score++
	}
	return score
}

// A pattern must be in one of so many members.
const rarest = 20

// commonest drops the patterns that few members have, and puts first those that tell most.
func commonest(patterns []analyze.Pattern, members int64, old contrast) []analyze.Pattern {
	patterns = slices.DeleteFunc(patterns, func(p analyze.Pattern) bool { return p.Count*rarest < members })
	scores := map[analyze.Pattern]int{}
	for _, p := range patterns {
		scores[p] = old.telling(p, members)
	}
	slices.SortFunc(patterns, func(a, b analyze.Pattern) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), byCount(a, b)) })
	// A member often reaches one string by several fields.
	seen := map[analyze.Pattern]bool{}
	return slices.DeleteFunc(patterns, func(p analyze.Pattern) bool {
		if p.Pattern != mask {
			p.Field = ""
		}
		isRepeat := seen[p]
		seen[p] = true
		return isRepeat
	})
}
