package proc

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// batchChunks is the kernel's IOV_MAX.
	batchChunks = 1024
	// batchBytes is about a millisecond of copying: long enough to hide the
	// system call, short enough to share the work evenly.
	batchBytes = 2 << 20
)

// Read fills every chunk, on all cores, whether or not the process is paused.
// What is not mapped reads as zero, and is counted in missingBytes.
func (p *Process) Read(chunks []addrspace.Chunk) (missingBytes int64, err error) {
	queue := &readQueue{pid: p.info.PID, chunks: chunks}
	var size int
	for _, chunk := range chunks {
		size += len(chunk.Data)
	}
	var others errgroup.Group
	for range min(runtime.GOMAXPROCS(0)-1, max(size/batchBytes, len(chunks)/batchChunks)) {
		others.Go(queue.drain)
	}
	err = errors.Join(queue.drain(), others.Wait())
	return queue.missing.Load(), p.checked(err)
}

// A readQueue hands out batches of chunks to the goroutines that copy them.
type readQueue struct {
	pid     int
	missing atomic.Int64

	mu     sync.Mutex
	chunks []addrspace.Chunk
	taken  int // Bytes of chunks[0] that are handed out.
}

// A batch holds the arguments of one process_vm_readv call.
type batch struct {
	data   [][]byte
	local  []unix.Iovec
	remote []unix.RemoteIovec
}

func (b *batch) add(addr uint64, data []byte) {
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	b.data = append(b.data, data)
	b.local = append(b.local, local)
	b.remote = append(b.remote, unix.RemoteIovec{Base: uintptr(addr), Len: len(data)})
}

func (q *readQueue) drain() error {
	var b batch
	for q.take(&b) {
		if err := q.read(&b); err != nil {
			return err
		}
	}
	return nil
}

func (q *readQueue) take(b *batch) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	b.data, b.local, b.remote = b.data[:0], b.local[:0], b.remote[:0]
	for room := batchBytes; room > 0 && len(q.chunks) > 0 && len(b.data) < batchChunks; {
		chunk := q.chunks[0]
		n := min(room, len(chunk.Data)-q.taken)
		if n > 0 {
			b.add(chunk.Addr+uint64(q.taken), chunk.Data[q.taken:q.taken+n])
		}
		room -= n
		if q.taken += n; q.taken == len(chunk.Data) {
			q.chunks, q.taken = q.chunks[1:], 0
		}
	}
	return len(b.data) > 0
}

// read copies a batch. The kernel stops at the first page that is not mapped.
func (q *readQueue) read(b *batch) error {
	for i := 0; i < len(b.data); i++ {
		n, err := readv(q.pid, b.local[i:], b.remote[i:])
		if err != nil {
			return err
		}
		for ; i < len(b.data) && n >= len(b.data[i]); i++ {
			n -= len(b.data[i])
		}
		if i < len(b.data) {
			if err := q.readAroundHoles(uint64(b.remote[i].Base)+uint64(n), b.data[i][n:]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *readQueue) readAroundHoles(addr uint64, data []byte) error {
	for len(data) > 0 {
		var one batch
		one.add(addr, data)
		n, err := readv(q.pid, one.local, one.remote)
		if err != nil {
			return err
		}
		if n == 0 {
			n = min(len(data), int(pageBytes-addr%pageBytes))
			clear(data[:n])
			q.missing.Add(int64(n))
		}
		addr, data = addr+uint64(n), data[n:]
	}
	return nil
}

func readv(pid int, local []unix.Iovec, remote []unix.RemoteIovec) (int, error) {
	n, err := unix.ProcessVMReadv(pid, local, remote, 0)
	if errors.Is(err, unix.EFAULT) {
		return 0, nil
	}
	return n, err
}
