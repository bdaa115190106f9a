//go:build rocksdb

// A state store gathers its writes in a RocksDB WriteBatch, and writes the batch when
// its interval has passed. Every put restarts that interval, so under steady load the
// batch is never written, and grows on the C++ heap.
// The twin counts the interval from the last write.
package main

/*
#cgo LDFLAGS: -lrocksdb
#include <stdlib.h>
#include <rocksdb/c.h>
*/
import "C"

import (
	"fmt"
	"log"
	"strings"
	"time"
	"unsafe"

	"fieldcases/harness"
)

const interval = 100 * time.Millisecond

type store struct {
	db      *C.rocksdb_t
	batch   *C.rocksdb_writebatch_t
	writing *C.rocksdb_writeoptions_t
	since   time.Time
}

func check(failure *C.char) {
	if failure != nil {
		log.Fatal(C.GoString(failure))
	}
}

// open keeps the memtables small, so that the twin levels off at once.
func open() *store {
	options := C.rocksdb_options_create()
	C.rocksdb_options_set_create_if_missing(options, 1)
	C.rocksdb_options_set_write_buffer_size(options, 256<<10)
	var failure *C.char
	db := C.rocksdb_open(options, C.CString(harness.TempDir()), &failure)
	check(failure)
	writing := C.rocksdb_writeoptions_create()
	C.rocksdb_writeoptions_disable_WAL(writing, 1)
	return &store{db: db, batch: C.rocksdb_writebatch_create(), writing: writing, since: time.Now()}
}

func text(s string) (*C.char, C.size_t) {
	return (*C.char)(unsafe.Pointer(unsafe.StringData(s))), C.size_t(len(s))
}

func (s *store) put(key, value string) {
	k, keyLength := text(key)
	v, valueLength := text(value)
	C.rocksdb_writebatch_put(s.batch, k, keyLength, v, valueLength)
	if !harness.Fixed {
		s.since = time.Now()
	}
}

func (s *store) writeIfDue() {
	if time.Since(s.since) < interval {
		return
	}
	var failure *C.char
	C.rocksdb_write(s.db, s.writing, s.batch, &failure)
	check(failure)
	C.rocksdb_writebatch_clear(s.batch)
	s.since = time.Now()
}

func main() {
	harness.Init()
	state := open()
	harness.Run(500, func(n int) {
		state.put(fmt.Sprint("account-", n%50), strings.Repeat(fmt.Sprintf("%08d", n), 1000))
		state.writeIfDue()
	})
}
