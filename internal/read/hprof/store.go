package hprof

import (
	"errors"
	"math/rand/v2"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
)

const pageLength = 1 << 14

// A paged is a list that grows without being copied.
type paged[T any] struct {
	pages []*[pageLength]T
	n     int
}

func (p *paged[T]) add(value T) {
	if p.n%pageLength == 0 {
		p.pages = append(p.pages, new([pageLength]T))
	}
	*p.at(p.n) = value
	p.n++
}

func (p *paged[T]) at(i int) *T { return &p.pages[uint(i)/pageLength][uint(i)%pageLength] }

// bodies holds the fields of all instances, none across two chunks.
type bodies [][]byte

func (b *bodies) add(body []byte) (position uint64) {
	last := len(*b) - 1
	if last < 0 || len((*b)[last])+len(body) >= maxRecordBytes {
		*b = append(*b, make([]byte, 0, maxRecordBytes))
		last++
	}
	position = uint64(last)*maxRecordBytes + uint64(len((*b)[last]))
	(*b)[last] = append((*b)[last], body...)
	return position
}

func (b bodies) at(position uint64) []byte {
	return b[position/maxRecordBytes][position%maxRecordBytes:]
}

type objectID = heapgraph.ObjectID

// none is a null or dangling reference.
const none = ^objectID(0)

// An addressIndex finds objects by address. It is a chained hash table that
// keeps neighbours in the heap together, since they mostly point at each other.
type addressIndex struct {
	addresses  *paged[id]
	head, next []objectID
	seed       uint64 // so that no file can be built to collide
}

// newAddressIndex fails if two objects have one address.
func newAddressIndex(addresses *paged[id]) (addressIndex, error) {
	const run = 256 // the slots that one page of addresses spreads over
	x := addressIndex{addresses, make([]objectID, addresses.n+run), make([]objectID, addresses.n), rand.Uint64() | 1}
	for i := range x.head {
		x.head[i] = none
	}
	for o := range addresses.n {
		address := *addresses.at(o)
		if address == 0 || x.find(address) != none {
			return x, errors.New("the heap dump is damaged (an object has no address of its own); take it again")
		}
		head := x.slot(address)
		x.next[o], *head = *head, objectID(o)
	}
	return x, nil
}

func (x *addressIndex) slot(address id) *objectID {
	page := uint64(address>>12) * x.seed
	page = (page ^ page>>32) * 0x9e3779b97f4a7c15
	return &x.head[page>>32*uint64(len(x.next))>>32+uint64(address>>4&255)]
}

func (x *addressIndex) find(address id) objectID {
	if address == 0 {
		return none
	}
	o := *x.slot(address)
	for o != none && *x.addresses.at(int(o)) != address {
		o = x.next[o]
	}
	return o
}
