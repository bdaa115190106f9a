package explore

import (
	"iter"
	"strings"
	"time"
)

// A screen is a list of rows under a title. Its texts are raw: drawing makes them safe.
type screen struct {
	title string
	about []string
	// columns head the rows' two figures and their text.
	columns [3]string
	// empty is shown in place of no rows.
	empty string
	// actions are those of the screen's subject. Without any, the selected row's are offered.
	actions []action
	// searchesNames is set if a search should go through all holders and types, and not the rows.
	searchesNames bool

	*list
	cursor, top int
}

// A row is made only when it is shown or searched.
type row struct {
	size, count string
	text        string
	// open is nil for a row that leads nowhere.
	open    func() *screen
	actions []action
}

// An action is a key that opens a screen.
type action struct {
	key, name string
	open      func() *screen
}

// A list either knows its length, or finds its rows as they are needed.
type list struct {
	// all starts again at the first row. It yields nil now and then while it finds none.
	all    iter.Seq[func() row]
	length int
	at     func(int) row
	// next is nil once all rows have been found.
	next func() (func() row, bool)
	stop func()
	// found are the rows so far, and cut is set if there were too many.
	found []func() row
	cut   bool
}

// mostFound rows take some tens of megabytes. A search goes through the rest.
const mostFound = 100_000

func indexedList(length int, at func(int) row) *list {
	return &list{length: length, at: at, stop: func() {}, all: func(yield func(func() row) bool) {
		for i := range length {
			if !yield(func() row { return at(i) }) {
				return
			}
		}
	}}
}

func listOf[T any](items []T, show func(T) row) *list {
	return indexedList(len(items), func(i int) row { return show(items[i]) })
}

func fixedList(rows []row) *list { return listOf(rows, func(r row) row { return r }) }

func lazyList(all iter.Seq[func() row]) *list {
	l := &list{all: all}
	l.at = func(i int) row { return l.found[i]() }
	l.next, l.stop = iter.Pull(all)
	return l
}

// lacks reports whether more rows may come, and are needed to have count of them.
func (l *list) lacks(count int) bool { return l.next != nil && l.length < count }

// find looks for rows until there are count, or the time is up.
func (l *list) find(count int, deadline time.Time) {
	for l.lacks(count) && time.Now().Before(deadline) {
		r, ok := l.next()
		if l.cut = ok && l.length == mostFound; !ok || l.cut {
			l.next = nil
		} else if r != nil {
			l.found, l.length = append(l.found, r), l.length+1
		}
	}
}

// filter returns the rows whose text contains a word, in any case.
func (l *list) filter(word string) *list {
	word = strings.ToLower(word)
	return lazyList(func(yield func(func() row) bool) {
		for r := range l.all {
			if r != nil && !strings.Contains(strings.ToLower(r().text), word) {
				r = nil
			}
			if !yield(r) {
				return
			}
		}
	})
}
