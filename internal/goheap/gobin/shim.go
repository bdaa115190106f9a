package gobin

import "context"

// LoadDebug indexes only the symbols and DWARF. It may run beside any other call.
func (b *Binary) LoadDebug() *Debug {
	d := b.newDebug()
	together(func() { d.loadInfo(context.Background()) }, func() { d.loadLocations(context.Background()) })
	return d
}

// Structs is StructsLike for any pointer bits.
func (b *Binary) Structs(above, upTo uint64) []*Type {
	var types []*Type
	for _, shape := range b.bySize {
		if size := uint64(shape.size); size > upTo {
			break
		} else if size <= above {
			continue
		}
		if t := b.StaticType(b.types.Start + uint64(shape.offset)); t != nil {
			types = append(types, t)
		}
	}
	return types
}
