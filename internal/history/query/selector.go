// Package query reads history from the servers that users already run: a fleet's
// metrics from Prometheus, and one instance's heap profiles from Pyroscope.
package query

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Selector is a list of label matchers. Queries are written from its parts, never
// from the user's text, so that no value can become part of an expression.
type Selector []matcher

type matcher struct{ label, operator, value string }

const quoted = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`"

var (
	matcherForm = regexp.MustCompile(`^\s*([a-zA-Z_]\w*|` + quoted + `)\s*(=~|!~|!=|=)\s*(` + quoted + `)\s*(?:,|$)`)
	plainLabel  = regexp.MustCompile(`^[a-zA-Z_]\w*$`)
)

// ParseSelector reads label matchers as PromQL writes them, with or without the braces.
func ParseSelector(text string) (Selector, error) {
	rest := strings.TrimSpace(text)
	if strings.HasPrefix(rest, "{") && strings.HasSuffix(rest, "}") {
		rest = rest[1 : len(rest)-1]
	}
	var s Selector
	for len(s) == 0 || strings.TrimSpace(rest) != "" {
		parts := matcherForm.FindStringSubmatch(rest)
		if parts == nil {
			return nil, fmt.Errorf(`%q is not a list of label matchers; write it as '{job="api"}', with quotes and without a metric's name`, text)
		}
		m, err := newMatcher(parts[1], parts[2], parts[3])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", strings.TrimSpace(parts[0]), err)
		}
		s, rest = append(s, m), rest[len(parts[0]):]
	}
	return s, nil
}

func newMatcher(label, operator, value string) (matcher, error) {
	label, labelErr := unquote(label)
	value, valueErr := unquote(value)
	if labelErr != nil || valueErr != nil {
		return matcher{}, errors.New("a backslash starts no known escape; double it")
	}
	if label == "__name__" {
		return matcher{}, errors.New("leakhunt chooses the metrics; match on other labels")
	}
	if strings.HasSuffix(operator, "~") {
		if _, err := regexp.Compile(value); err != nil {
			return matcher{}, err
		}
	}
	return matcher{label, operator, value}, nil
}

// unquote differs from Go's in that single quotes hold a string too.
func unquote(text string) (string, error) {
	switch text[0] {
	case '"', '`':
		return strconv.Unquote(text)
	case '\'':
		requoted := strings.NewReplacer(`\\`, `\\`, `\'`, `'`, `\"`, `\"`, `"`, `\"`).Replace(text[1 : len(text)-1])
		return strconv.Unquote(`"` + requoted + `"`)
	}
	return text, nil
}

// String writes the selector in braces.
func (s Selector) String() string {
	parts := make([]string, len(s))
	for i, m := range s {
		if !plainLabel.MatchString(m.label) {
			m.label = strconv.Quote(m.label)
		}
		parts[i] = m.label + m.operator + strconv.Quote(m.value)
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func (s Selector) and(more ...matcher) Selector { return append(s[:len(s):len(s)], more...) }
