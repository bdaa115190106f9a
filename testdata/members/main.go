// Members fills one collection of each sort with known values, for the tests of --show-values and
// explore. For each line on its input it adds 100 members named by that line, and answers.
package main

import (
	"bufio"
	"container/list"
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

type session struct {
	user   string
	hits   int16
	ratio  float32
	active bool
	opened time.Time
	body   []byte
	digest [4]byte
	extra  any
	shop   *shop
}

type event struct {
	topic string
	seq   int
}

type link struct {
	next     *link
	note     string
	password string
}

type client struct {
	conn  net.Conn
	since time.Time
}

type shop struct {
	motto    string
	sessions map[string]*session
	counts   map[int]int
	events   []event
	queue    chan string
	recent   list.List
	index    sync.Map
	chain    *link
	clients  []*client
}

var theShop *shop

func (s *shop) add(prefix string, i int) {
	name := fmt.Sprintf("%s-%d", prefix, i)
	s.sessions[name] = &session{
		user: "user/" + name, hits: -7, ratio: 0.5, active: true, opened: time.Unix(1_700_000_000, 0),
		body: []byte("\x1b[2J"), digest: [4]byte{0xde, 0xad, 0, 1}, extra: "<b>`" + name + "`\x1b]0;title\a\n</b>", shop: s,
	}
	s.counts[i] = -i
	s.events = append(s.events, event{"topic/" + name, i})
	s.queue <- "job/" + name
	s.recent.PushBack("recent/" + name)
	s.index.Store("index/"+name, &event{seq: i})
	s.chain = &link{s.chain, "link/" + name, "hunter2"}
}

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, 0x59616d61, ^uintptr(0), 0) // PR_SET_PTRACER_ANY
	theShop = &shop{motto: "shared by all", sessions: map[string]*session{}, counts: map[int]int{}, queue: make(chan string, 1000)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	for i := range 20 {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			panic(err)
		}
		theShop.clients = append(theShop.clients, &client{conn, time.Now().Add(-time.Duration(i) * time.Hour)})
	}
	theShop.clients[7].conn.Close()
	count := 0
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println(listener.Addr()) {
		for range 100 {
			count++
			theShop.add(lines.Text(), count)
		}
		runtime.GC()
	}
}
