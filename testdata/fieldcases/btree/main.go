// A sweep every two seconds removes only the even keys from a B-tree, so it grows
// with dips. The twin removes each key 64 insertions later.
package main

import (
	"github.com/google/btree"

	"fieldcases/harness"
)

const (
	perSecond = 600
	sweep     = 2 * perSecond
)

type sheet struct {
	number int
	plate  []byte
}

func engrave(number int) *sheet {
	return &sheet{number: number, plate: harness.Fill(make([]byte, 8<<10))}
}

type atlas struct {
	sheets *btree.BTreeG[*sheet]
}

var world = atlas{sheets: btree.NewG(16, func(a, b *sheet) bool { return a.number < b.number })}

func (a *atlas) bind(n int) {
	a.sheets.ReplaceOrInsert(engrave(n))
	if harness.Fixed {
		a.sheets.Delete(&sheet{number: n - 64})
	} else if n%sweep == 0 {
		for old := n - sweep; old < n; old += 2 {
			a.sheets.Delete(&sheet{number: old})
		}
	}
}

func main() {
	harness.Init()
	harness.Run(perSecond, world.bind)
}
