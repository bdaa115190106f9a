package mutators

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// Functions are the compiled functions that change a collection in one direction.
type Functions struct {
	// Own have such a change in them, and Callers call one of those.
	Own, Callers []gobin.Func
	// Wholesale has the changes that replace what holds the collection, and Routine the others.
	// Neither has those of a method that ends the collection's owner.
	Routine, Wholesale []snapshot.Stack
}

// Functions returns where the adders and the removers lie that Mechanism has found.
func (r *Reader) Functions(focus snapshot.Focus) (adding, removing Functions) {
	if s := r.studyOf(focus); s != nil {
		adding, removing = s.functionsOf(s.adders), s.functionsOf(s.removers)
	}
	return adding, removing
}

func (s *study) functionsOf(sites []*site) Functions {
	var all Functions
	var routine, wholesale []*site
	for _, site := range sites {
		switch {
		case s.endsOwner(site):
		case site.rank >= outer+replaces:
			wholesale = append(wholesale, site)
		default:
			routine = append(routine, site)
		}
	}
	all.Routine, all.Wholesale = stacksOf(routine), stacksOf(wholesale)
	for _, site := range sites {
		if site.rank >= unlikely && len(all.Own) > 0 {
			break
		}
		all.Own = append(all.Own, site.root.Func)
		for _, c := range site.root.callers {
			all.Callers = append(all.Callers, c.Func)
		}
	}
	return all
}

var endingVerbs = strings.Fields("stop close destroy dispose terminate")

// endsOwner reports whether a site is in such a method as the owner's Close. A member's Close is routine.
func (s *study) endsOwner(site *site) bool {
	m, ok := gobin.ParseMethod(enclosing(site.stack[0].Function))
	words := symbol.Words(lastName.FindString(enclosing(site.stack[0].Function)))
	isOwners := func(a *anchor) bool {
		return a.owner != nil && a.owner.Package == m.Package && bareName(a.owner) == m.Receiver
	}
	return ok && len(words) == 1 && slices.Contains(endingVerbs, words[0]) && slices.ContainsFunc(s.anchors, isOwners)
}
