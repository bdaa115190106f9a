// A user directory keeps 60,000 accounts in golang-lru, with a second index by
// e-mail address. Evictions leave that index alone, so it keeps every account.
// The twin's eviction callback deletes from it.
package main

import (
	"fmt"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"fieldcases/harness"
)

type account struct {
	id      int
	email   string
	profile []byte
}

type directory struct {
	mu      sync.Mutex
	byID    *simplelru.LRU[int, *account]
	byEmail map[string]*account
}

func newDirectory(size int) *directory {
	d := &directory{byEmail: map[string]*account{}}
	var onEvict simplelru.EvictCallback[int, *account]
	if harness.Fixed {
		onEvict = func(_ int, a *account) { delete(d.byEmail, a.email) }
	}
	d.byID = harness.Must(simplelru.NewLRU(size, onEvict))
	return d
}

func loadAccount(id int, email string) *account {
	return &account{id: id, email: email, profile: harness.Fill(make([]byte, 1024))}
}

func (d *directory) handleSignIn(n int) {
	email := fmt.Sprintf("user%d@example.com", n)
	d.mu.Lock()
	defer d.mu.Unlock()
	if a := d.byEmail[email]; a != nil {
		d.byID.Get(a.id)
		return
	}
	a := loadAccount(n, email)
	d.byID.Add(a.id, a)
	d.byEmail[a.email] = a
}

func main() {
	harness.Init()
	harness.Run(250, newDirectory(60_000).handleSignIn)
}
