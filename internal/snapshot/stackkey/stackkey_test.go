package stackkey

import (
	"math/rand/v2"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestACacheGivesEachSiteItsOwnKey(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var cache Cache
	var sites []snapshot.Site
	for round := range 200 {
		// As from one profile to the next: a new stack in front, and now and then another change.
		stack := snapshot.Stack{{Function: "main.add", Line: round}, {Function: "main.main"}}
		sites = append([]snapshot.Site{{Stack: stack}}, sites...)
		switch at := r.IntN(len(sites)); r.IntN(4) {
		case 0:
			sites[at].Stack = sites[at].Stack[:len(sites[at].Stack)/2]
		case 1:
			sites = sites[:at]
		}
		for i, key := range cache.Sites(&snapshot.Heap{Sites: sites}) {
			if want := Of(sites[i].Stack); key != want {
				t.Fatalf("profile %d, site %d: key %x, want %x", round, i, key, want)
			}
		}
	}
}
