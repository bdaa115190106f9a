// Package jvm has a running Java virtual machine dump its heap, and summarises the dump.
package jvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/read/hprof"
	"github.com/leakhunt/leakhunt/internal/read/jvm/attach"
	"github.com/leakhunt/leakhunt/internal/read/proc"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// commandTimeout allows for a heap of a hundred gigabytes on a slow disk.
const commandTimeout = 30 * time.Minute

var (
	maxHeapFlag = regexp.MustCompile(`-XX:MaxHeapSize=(\d+)`)
	jdkVersion  = regexp.MustCompile(`(?m)^JDK (\d+)`)
	dumpCreated = regexp.MustCompile(`Heap dump file created(?: \[\d+ bytes in ([\d.]+) secs\])?`)
)

// Options say how a JVM may be dumped.
type Options struct {
	// MayPause is needed, since a JVM stops for every dump.
	MayPause bool
	// MayWrite, if set, can refuse a dump of up to that many bytes in a folder of the JVM's.
	MayWrite func(folder string, bytes int64) error
	// KeepDir is where dumps are kept. If it is empty, none is.
	KeepDir string
	// Visitor is shown each dump's heap.
	Visitor contents.Visitor
}

// A Dumper takes heap dumps of one JVM, one at a time.
type Dumper struct {
	process *proc.Process
	options Options
	client  *attach.Client
	// connected is set once the JVM has answered, and with it the fields below.
	connected    bool
	maxHeapBytes int64
	style        dumpStyle
}

// NewDumper does not yet touch the process.
func NewDumper(process *proc.Process, o Options) *Dumper {
	return &Dumper{process: process, options: o, client: attach.New(process)}
}

// Snapshot dumps the heap and reads the dump, in about memoryBytes of memory or,
// with zero, the reader's default. It tells warn what the user should know at once.
func (j *Dumper) Snapshot(ctx context.Context, memoryBytes int64, warn func(code, message string)) (*snapshot.Snapshot, error) {
	if err := j.connect(ctx, warn); err != nil {
		return nil, err
	}
	heap, err := j.askHeap(ctx)
	if err != nil {
		return nil, err
	}
	taken := time.Now()
	file, pause, err := j.dump(ctx, heap)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	outsideBytes, ownBytes := outsideHeap(j.process, heap)
	// From here an interrupt can return at once: the dump is already unlinked, so no file is left behind.
	s, err := await.Result(ctx, func() (*snapshot.Snapshot, error) {
		return hprof.Read(ctx, file, "its heap dump", hprof.Options{
			MemoryBytes: memoryBytes, Collected: j.style.collects, Visitor: j.options.Visitor,
			NativeBytes: func(addresses []uint64) []int64 { return measureHandles(j.process, addresses) },
		})
	})
	if j.options.KeepDir != "" && ctx.Err() == nil {
		if err := keepDump(file, j.options.KeepDir, taken); err != nil {
			warn("dump-not-kept", fmt.Sprintf("a heap dump could not be kept: %v", err))
		}
	}
	if err != nil {
		return nil, err
	}
	s.Time, s.Graph.Pause, s.Memory.RuntimeLimitBytes = taken, pause, j.maxHeapBytes
	s.Memory.AnonOutsideHeapBytes, s.Memory.RuntimeAreaBytes = outsideBytes, ownBytes
	return s, nil
}

// connect makes sure, once, that the JVM may be stopped and takes commands.
func (j *Dumper) connect(ctx context.Context, warn func(code, message string)) error {
	if j.connected {
		return nil
	}
	if !j.options.MayPause {
		return errors.New("a JVM stops for every heap dump, which --max-pause 0 forbids; leave that flag out, or analyze dumps that you already have")
	}
	flags, err := j.ask(ctx, "VM.version\nVM.flags")
	if err != nil {
		return err
	}
	warn("jvm-pause", "this is a JVM: it stops for a full collection and a heap dump at every snapshot, and --max-pause cannot bound that")
	if match := maxHeapFlag.FindStringSubmatch(flags); match != nil {
		j.maxHeapBytes, _ = strconv.ParseInt(match[1], 10, 64)
	}
	j.connected, j.style = true, styleOf(flags)
	return nil
}

// askHeap does not stop the JVM. One that does not know the command gives no figures.
func (j *Dumper) askHeap(ctx context.Context) (heapInfo, error) {
	command := "GC.heap_info"
	if j.style.version >= 25 { // it no longer lists the metaspace there
		command += "\nVM.metaspace basic"
	}
	reply, err := j.ask(ctx, command)
	if _, refused := errors.AsType[attach.CommandError](err); refused {
		return heapInfo{}, nil
	}
	return parseHeapInfo(reply), err
}

// dump returns a new dump that has no name on disk any more.
func (j *Dumper) dump(ctx context.Context, heap heapInfo) (*os.File, time.Duration, error) {
	folder, err := newDumpFolder(j.process, j.style, heap, j.options.MayWrite)
	if err != nil {
		return nil, 0, err
	}
	defer folder.remove()
	// The JVM splits the command at spaces, unless they are quoted.
	reply, err := j.ask(ctx, `GC.heap_dump "`+folder.dumpPath()+`"`)
	if err != nil {
		return nil, 0, err
	}
	match := dumpCreated.FindStringSubmatch(reply)
	if match == nil {
		return nil, 0, fmt.Errorf("the JVM wrote no heap dump (%s); set TMPDIR to a folder that it can write to", lastLine(reply))
	}
	pause, _ := time.ParseDuration(match[1] + "s") // older JVMs do not say
	file, err := folder.open()
	return file, pause, err
}

func (j *Dumper) ask(ctx context.Context, commands string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return j.client.Run(ctx, commands)
}

// lastLine returns the last line that is not part of a Java stack trace.
func lastLine(reply string) (last string) {
	for line := range strings.Lines(reply) {
		if text := strings.TrimSpace(line); text != "" && line[0] != '\t' {
			last = text
		}
	}
	return last
}

func keepDump(dump *os.File, dir string, taken time.Time) error {
	if _, err := dump.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	name := filepath.Join(dir, taken.UTC().Format("20060102-150405.000")+".hprof")
	kept, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(kept, dump)
	if err = cmp.Or(err, kept.Close()); err != nil {
		_ = os.Remove(name)
	}
	return err
}
