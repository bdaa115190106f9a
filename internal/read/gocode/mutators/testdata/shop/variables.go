package main

var (
	registry = map[uint32]*item{}
	journal  []*item
)

//go:noinline
func register(id int) {
	registry[uint32(id)] = newItem(id) // register adds
}

//go:noinline
func write(id int) {
	journal = append(journal, newItem(id)) // write adds
}

//go:noinline
func truncate() {
	journal = journal[:0] // write removes
}

func relay(in, out chan *item) {
	var backlog []*item
	for i := range in {
		if i != nil {
			backlog = append(backlog, i) // relay adds
		} else {
			out <- backlog[0]
			backlog = backlog[1:] // relay removes
		}
	}
}

// A desk stays on its goroutine's stack, so a stripped executable has no type for it.
type desk struct {
	name   string
	papers []*item
	keep   int
}

//go:noinline
func (d *desk) work(done chan bool) {
	for id := 0; id < members; id++ {
		d.papers = append(d.papers, newItem(id)) // desk adds
		if len(d.papers) > d.keep {              // desk limit
			d.papers = d.papers[1:] // desk removes
		}
	}
	done <- true
	<-done
	println(d.name)
}

func fillVariables() {
	done := make(chan bool)
	go func() { (&desk{keep: 800}).work(done) }()
	<-done
	in := make(chan *item)
	keep(&in)
	go relay(in, nil)
	for id := 0; id < members; id++ {
		register(id)
		write(id)
		in <- newItem(id)
	}
	if never {
		truncate()
	}
}
