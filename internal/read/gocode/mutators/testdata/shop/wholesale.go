package main

import "sync"

// A yard drops its collections whole, and never a member at a time.
type yard struct {
	bins    [][]*item
	racks   []map[int]*item
	aisles  []*aisle
	bays    []bay
	tenants sync.Map
}

type aisle struct{ crates map[int]*item }

type bay struct {
	label   string
	pallets []*item
}

type tenant struct{ goods map[uint]*item }

//go:noinline
func newYard() *yard {
	d := &yard{bins: make([][]*item, 2), racks: make([]map[int]*item, 2), bays: make([]bay, 2)}
	for i := range d.racks {
		d.racks[i] = map[int]*item{}
	}
	return d
}

//go:noinline
func (d *yard) extend() {
	d.aisles = append(d.aisles, &aisle{map[int]*item{}})
	d.tenants.Store(0, &tenant{map[uint]*item{}})
}

//go:noinline
func (d *yard) stock(at, id int) {
	d.bins[at] = append(d.bins[at], newItem(id)) // yard.bins adds
	if d.racks[at] == nil {
		d.racks[at] = map[int]*item{}
	}
	d.racks[at][id] = newItem(id)                                // yard.racks adds
	d.aisles[at].crates[id] = newItem(id)                        // aisle.crates adds
	d.bays[at].pallets = append(d.bays[at].pallets, newItem(id)) // bay.pallets adds
	t, _ := d.tenants.Load(at)
	t.(*tenant).goods[uint(id)] = newItem(id) // tenant.goods adds
}

//go:noinline
func (d *yard) empty(at int) {
	for i := range d.bins { // yard.bins removes
		d.bins[i] = nil
	}
	d.racks[at] = map[int]*item{}          // yard.racks removes
	d.aisles[at] = &aisle{map[int]*item{}} // aisle.crates removes
	clear(d.bays)                          // bay.pallets removes
	d.tenants.Delete(at)                   // tenant.goods removes
}

// A stack is generic in its members, and is changed by methods and by a function.
type stack[T any] struct {
	top     T
	stacked []T
}

//go:noinline
func (s *stack[T]) push(v T) {
	s.stacked = append(s.stacked, v) // stacked adds
}

//go:noinline
func (s *stack[T]) Pop() {
	s.stacked = s.stacked[:len(s.stacked)-1] // stacked removes
}

//go:noinline
func drain[T any](s *stack[T]) {
	s.stacked = nil // stacked removes
}

// A set is a generic map with methods of its own.
type set[K comparable, V any] map[K]V

//go:noinline
func (s set[K, V]) add(k K, v V) {
	s[k] = v // club.enrolled adds
}

//go:noinline
func (s set[K, V]) remove(k K) {
	delete(s, k) // club.enrolled removes
}

type club struct{ enrolled set[int, *item] }

// The compiler lays a pantry out among the globals, so a stripped executable has no type for it.
type pantry struct {
	mu   sync.Mutex
	most int
	jars map[int16]*item
}

var thePantry = &pantry{most: 6500, jars: map[int16]*item{}}

//go:noinline
func (p *pantry) put(id int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.jars) >= p.most { // pantry limit
		delete(p.jars, int16(id-p.most)) // pantry removes
	}
	p.jars[int16(id)] = newItem(id) // pantry adds
}

func fillWholesale() {
	d, s, c := keep(newYard()), keep(&stack[*item]{}), keep(&club{set[int, *item]{}})
	d.extend()
	for id := 0; id < members; id++ {
		d.stock(0, id)
		s.push(newItem(id))
		c.enrolled.add(id, newItem(id))
		thePantry.put(id)
	}
	if never {
		d.empty(0)
		s.Pop()
		drain(s)
		c.enrolled.remove(0) // club.enrolled removes
	}
}
