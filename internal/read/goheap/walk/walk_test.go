//go:build linux && (amd64 || arm64)

package walk_test

import (
	"math/rand/v2"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/read/goheap/steptest"
)

type link struct {
	next *link
	body []byte
}

var head any

func TestTypesSpreadAlongAScatteredChain(t *testing.T) {
	links := make([]*link, 5000)
	for i := range links {
		links[i] = &link{body: make([]byte, 100)}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(links), func(i, j int) { links[i], links[j] = links[j], links[i] })
	for i := range links[1:] {
		links[i].next = links[i+1]
	}
	head = links[0]
	clear(links)
	set := steptest.Walked(t)
	nameOf := func(r objects.Ref) string { return set.Views.Of(set.State[r.Span.First+r.Slot]).Name }
	for l := head.(*link); l != nil; l = l.next {
		if own, body := nameOf(steptest.Ref(t, set, l)), nameOf(steptest.Ref(t, set, &l.body[0])); own != "walk_test.link" || body != "[]uint8" {
			t.Fatalf("a link is a %q with a %q", own, body)
		}
	}
}
