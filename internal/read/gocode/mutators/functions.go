package mutators

import (
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
)

// Functions are the compiled functions that change a collection in one direction.
type Functions struct {
	// Own have such a change in them, and Callers call one of those.
	Own, Callers []gobin.Func
}

// Functions returns where the adders and the removers lie that Mechanism has found.
func (r *Reader) Functions(set *objects.Set, found locate.Found) (adding, removing Functions) {
	if found = withOwners(set, found); len(found.Instances) == 0 {
		return adding, removing
	}
	if s := r.studies[studyKey(found)]; s != nil {
		adding, removing = functionsOf(s.adders), functionsOf(s.removers)
	}
	return adding, removing
}

func functionsOf(sites []*site) Functions {
	var all Functions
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
