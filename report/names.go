package report

import (
	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/cli/render"
)

// shortName drops the folders of every import path in a name, and makes it [render.Inert].
func shortName(name string) string { return render.Inert(symbol.Short(name)) }

// shortNames shortens a list, except for names that would then look alike.
func shortNames(names []string) []string {
	short := render.Map(names, shortName)
	uses := make(map[string]int, len(short))
	for _, name := range short {
		uses[name]++
	}
	for i, name := range short {
		if uses[name] > 1 {
			short[i] = render.Inert(names[i])
		}
	}
	return short
}
