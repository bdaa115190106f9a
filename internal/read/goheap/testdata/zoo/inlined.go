package main

// A crate stays on the stack of stow, where no variable is or points at one.
type crate struct {
	wares, spares [][]byte
	turns         int
}

type porter struct{ load *crate }

func newPorter() *porter { return &porter{&crate{}} }

func (p *porter) carry() { p.load.fill() }

//go:noinline
func (c *crate) fill() { c.wares, c.spares = append(c.wares, blob()), append(c.spares, nil) }

// newPile returns a slice whose header is on the heap, where no struct describes it.
//
//go:noinline
func newPile() *[]*porter { return &[]*porter{{}, {}} }

//go:noinline
func stow() {
	p, pile := newPorter(), newPile()
	for range count {
		p.carry()
	}
	started <- true
	<-forever
	p.carry()
	(*pile)[0].carry()
}
