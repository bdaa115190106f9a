package sourcelines

import (
	"testing"

	"github.com/leakhunt/leakhunt/analyze"
)

func TestTheAddingLineNamesOnlyWhatItSurelyChanges(t *testing.T) {
	for statement, want := range map[string]string{
		"s.pages = append(s.pages, nil)":         "cart.Session.pages",
		"s.byUser[k] = append(s.byUser[k], nil)": "cart.Session.byUser",
		"s.out <- 1":                             "cart.Session.out",
		"s.order.Push(other.first())":            "cart.Session.order",
		"table[k] = 1":                           "cart.table",
		"local = append(local, 1)":               "",
		"shadowed[k] = 1":                        "",
		"other.pages = append(other.pages, nil)": "",
		"s.inner.pages = nil":                    "",
		"s.index[k] = s.order.Push(1)":           "",
		"s.flush()":                              "",
		"s.a[k] = 1; s.b[k] = 1":                 "",
	} {
		root := t.TempDir()
		writeFile(t, root, "cart.go", "package cart\nvar table, shadowed T\nfunc (s *Session[T]) remember(local, shadowed, other T) {\n"+statement+"\n}\n")
		finder := NewFinder([]string{root}, 0)
		if got := finder.variableAt(analyze.Frame{Function: remember, File: "/build/cart.go", Line: 4}); got != want {
			t.Errorf("%s: got %q, want %q", statement, got, want)
		}
		if got := finder.variableAt(analyze.Frame{Function: "cart.forget", File: "/build/cart.go", Line: 4}); got != "" {
			t.Errorf("%s: got %q from another version of the file", statement, got)
		}
	}
}
