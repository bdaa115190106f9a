package analyze

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze/internal/candidate"
	"github.com/leakhunt/leakhunt/analyze/internal/kinds"
	"github.com/leakhunt/leakhunt/internal/base/symbol"
)

// idOf returns a hash of the candidate's name, which is the same in every run of the program.
func idOf(c *candidate.Candidate) string {
	name := c.Name()
	if name == "" {
		name = string(kinds.Classify(c.Facts).Kind)
	}
	sum := sha256.Sum256([]byte(name + c.Qualifier))
	return hex.EncodeToString(sum[:4])
}

// markIgnored marks the candidates that a pattern names: by id, by holder, or by an allocating
// function of the main site.
func (j *judgement) markIgnored(candidates ...*candidate.Candidate) {
	if len(j.ignore) == 0 {
		return
	}
	for _, c := range candidates {
		known := []string{idOf(c), c.Name(), j.sourceName(c)}
		if sites := c.TopSites(); len(sites) > 0 {
			for i, f := range framesOf(j.w, sites[0].Stack) {
				if i == 0 || f.Own {
					known = append(known, f.Function, symbol.Short(f.Function))
				}
			}
		}
		known = slices.DeleteFunc(known, func(name string) bool { return name == "" })
		c.Ignored = c.Ignored || slices.ContainsFunc(j.ignore, func(pattern string) bool {
			re, err := regexp.Compile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
			return err == nil && slices.ContainsFunc(known, re.MatchString)
		})
	}
}
