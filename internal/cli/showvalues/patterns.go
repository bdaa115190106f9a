package showvalues

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
)

const (
	mask = "*"
	// A word that takes more than manyWords forms in one place, and is mostly new each
	// time, is an id. Methods, statuses and regions have fewer forms, or repeat.
	manyWords = 12
	// Only the first patternBytes of a text are used for its pattern.
	patternBytes = 120
)

// maskRun matches the run of masks that an address, a date or a UUID turns into, such as "*.*.*.*".
var maskRun = regexp.MustCompile(`\*(?:[-.:_+]?\*)+`)

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
func isDigit(r rune) bool    { return r >= '0' && r <= '9' }
func isHex(r rune) bool      { return isDigit(r) || r|' ' >= 'a' && r|' ' <= 'f' }

func only(text string, is func(rune) bool) bool { return strings.TrimLeftFunc(text, is) == "" }

const uuidBytes = 36

func startsWithUUID(text string) bool {
	if len(text) < uuidBytes || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return false
	}
	return only(strings.ReplaceAll(text[:uuidBytes], "-", ""), isHex)
}

// tokensOf cuts a text into UUIDs, words and single other characters.
func tokensOf(text string) (tokens []string) {
	for text != "" {
		size := len(text) - len(strings.TrimLeftFunc(text, isWordRune))
		if startsWithUUID(text) {
			size = uuidBytes
		} else if size == 0 {
			_, size = utf8.DecodeRuneInString(text)
		}
		tokens, text = append(tokens, text[:size]), text[size:]
	}
	return tokens
}

// A text is one string of one member.
type text struct {
	member int
	raw    string
	// tokens add up to raw, and masked has each without what varies.
	tokens, masked []string
}

func newText(member int, raw string) *text {
	t := &text{member: member, raw: raw}
	if len(raw) > patternBytes {
		t.tokens = append(tokensOf(strings.ToValidUTF8(raw[:patternBytes], "")), "...")
	} else {
		t.tokens = tokensOf(raw)
	}
	for _, word := range t.tokens {
		t.masked = append(t.masked, maskDigits(word))
	}
	return t
}

// maskDigits keeps the letters of "shard12" and "12ms", but not those of "a3f09c" or "x7Kq2".
func maskDigits(word string) string {
	const leastHexID = 6
	start, end := strings.IndexFunc(word, isDigit), strings.LastIndexFunc(word, isDigit)+1
	switch {
	case start < 0:
		return word
	case !only(word[start:end], isDigit), len(word) >= leastHexID && only(word, isHex):
		return mask
	}
	return word[:start] + mask + word[end:]
}

func groupBy(texts []*text, key func(*text) string) map[string][]*text {
	groups := map[string][]*text{}
	for _, t := range texts {
		k := key(t)
		groups[k] = append(groups[k], t)
	}
	return groups
}

// skeleton is the same for texts that differ only in their words.
func (t *text) skeleton() string {
	parts := slices.Clone(t.tokens)
	for i, part := range parts {
		if r, _ := utf8.DecodeRuneInString(part); isWordRune(r) {
			parts[i] = "w"
		}
	}
	return strings.Join(parts, "\x00")
}

// maskIDs masks the words that are ids although they have no digit, in texts of one skeleton.
// A word that many texts share stays, as "GET" does beside a thousand tokens in one list.
func maskIDs(texts []*text) {
	for i := range texts[0].masked {
		counts := map[string]int{}
		for _, t := range texts {
			counts[t.masked[i]]++
		}
		isRare := func(word string) bool { return counts[word] <= max(2, len(texts)/100) }
		rare := slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(word string) bool { return !isRare(word) })
		if len(rare) == 0 || len(rare) <= manyWords && counts[mask] < len(texts)/2+1 {
			continue
		}
		prefix := ""
		if len(rare) > manyWords {
			prefix = commonPrefix(rare[0], rare[len(rare)-1])
		}
		for _, t := range texts {
			if isRare(t.masked[i]) {
				t.masked[i] = prefix + mask
			}
		}
	}
}

func commonPrefix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return strings.ToValidUTF8(a[:n], "")
}

// patternsOf groups the texts of one field.
func patternsOf(field string, texts []*text) []analyze.Pattern {
	for _, alike := range groupBy(texts, (*text).skeleton) {
		maskIDs(alike)
	}
	var patterns []analyze.Pattern
	for _, group := range groupBy(texts, func(t *text) string { return strings.Join(t.masked, "\x00") }) {
		// What is the same in all of them is no id: a port, a status, a version.
		shown := slices.Clone(group[0].masked)
		for i, word := range group[0].tokens {
			if !slices.ContainsFunc(group, func(t *text) bool { return i >= len(t.tokens) || t.tokens[i] != word }) {
				shown[i] = word
			}
		}
		patterns = append(patterns, counted(field, maskRun.ReplaceAllString(strings.Join(shown, ""), mask), group))
	}
	return patterns
}

func counted(field, pattern string, texts []*text) analyze.Pattern {
	members, distinct := map[int]bool{}, map[string]bool{}
	for _, t := range texts {
		members[t.member], distinct[t.raw] = true, true
	}
	return analyze.Pattern{
		Field: contents.Printable(field), Pattern: contents.Printable(pattern), Count: int64(len(members)), Distinct: int64(len(distinct)),
	}
}

// peersOf groups addresses by host. The port is masked if it varies, as a client's does.
func peersOf(texts []*text) []analyze.Pattern {
	var peers []analyze.Pattern
	host := func(t *text) string { return t.raw[:strings.LastIndexByte(t.raw, ':')+1] }
	for name, group := range groupBy(texts, host) {
		byPort := groupBy(group, func(t *text) string { return t.raw })
		if len(byPort) > 1 && 2*len(byPort) > len(group) {
			byPort = map[string][]*text{name + mask: group}
		}
		for address, same := range byPort {
			peers = append(peers, counted("", address, same))
		}
	}
	slices.SortFunc(peers, byCount)
	return peers
}

func byCount(a, b analyze.Pattern) int {
	return cmp.Or(
		cmp.Compare(b.Count, a.Count), cmp.Compare(len(a.Pattern), len(b.Pattern)), cmp.Compare(a.Pattern, b.Pattern),
		cmp.Compare(len(a.Field), len(b.Field)), cmp.Compare(a.Field, b.Field),
	)
}
