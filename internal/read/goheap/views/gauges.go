package views

import (
	"reflect"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A Gauge measures a collection that lies at an offset in a view.
type Gauge struct {
	Kind   GaugeKind
	Label  heapgraph.LabelID
	Form   heapgraph.FormID
	Offset uint64
	// LengthOffset is that of a list's length, of a sync.Map's dirty map or of a
	// pool's older caches, counted from Offset.
	LengthOffset uint64
	// Elem is the view of a slice's array.
	Elem *View
	Trie *TrieLayout
	// Ring is set for a slice that the fields beside it may make a ring.
	Ring *RingLayout
}

// A GaugeKind says how a collection keeps its length.
type GaugeKind uint8

// The kinds of gauge.
const (
	GaugeSlice GaugeKind = iota
	GaugeBuffer
	GaugeString
	GaugeMap
	GaugeChannel
	GaugeList
	GaugeRing
	GaugeSyncMap
	GaugeEntries // one of the two maps of a GaugeSyncMap
	GaugeTrie
	GaugePool
	GaugeGuess // an untyped pointer that may be a slice's
)

// A TrieLayout locates the fields of a sync.Map's nodes. Fanout counts a branch's children.
type TrieLayout struct{ Parent, Children, Fanout, Overflow uint64 }

// MinMeasuredBytes leaves out the strings and byte slices that are too small to
// be a buffer. They are the most numerous collections by far.
const MinMeasuredBytes = 256

func (c *Catalog) formOf(form heapgraph.Form) heapgraph.FormID {
	id, ok := c.forms[form]
	if !ok {
		id = heapgraph.FormID(len(c.forms))
		c.forms[form], c.FormList = id, append(c.FormList, form)
	}
	return id
}

// Form returns the form of a collection. Either type may be nil.
func (c *Catalog) Form(kind snapshot.ShapeKind, key, elem *gobin.Type) heapgraph.FormID {
	return c.formOf(heapgraph.Form{Kind: kind, Key: c.mention(key), Element: c.mention(elem)})
}

// anyForm is for the containers that are not generic.
func (c *Catalog) anyForm(kind snapshot.ShapeKind) heapgraph.FormID {
	form := heapgraph.Form{Kind: kind, Element: "interface {}"}
	if kind == snapshot.ShapeMap {
		form.Key = form.Element
	}
	return c.formOf(form)
}

// SliceForm returns the form of a slice, whose element type may be nil.
func (c *Catalog) SliceForm(elem *gobin.Type) heapgraph.FormID {
	switch {
	case !Known(elem):
		return c.Form(snapshot.ShapeSlice, nil, nil)
	case elem.Kind == reflect.Uint8:
		return c.Form(snapshot.ShapeBytes, nil, nil)
	default:
		return c.Form(snapshot.ShapeSlice, nil, elem)
	}
}
