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

func fillVariables() {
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
