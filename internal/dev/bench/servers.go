package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

// laterSnapshots are timed after the first two, which still warm up.
const laterSnapshots = 8

// serversRow reads real servers: a large executable with a small heap.
func (b *bench) serversRow(ctx context.Context) error {
	var errs []error
	for _, s := range []struct {
		name  string
		start func(*server) error
	}{
		{"traefik", (*server).startTraefik},
		{"rclone", func(s *server) error { return s.startRclone(b.scaled(rcloneJobs)) }},
	} {
		path, err := exec.LookPath(s.name)
		if err != nil {
			b.line(s.name, "not run: it is not on PATH")
			continue
		}
		running, err := newServer(ctx, path, b.work)
		if err != nil {
			return err
		}
		if err = s.start(running); err == nil {
			err = b.readServer(ctx, running)
		}
		running.stop()
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	return errors.Join(errs...)
}

func (b *bench) readServer(ctx context.Context, s *server) error {
	pid := s.cmd.Process.Pid
	process, err := proc.Open(pid)
	if err != nil {
		return err
	}
	defer process.Close()
	own, err := process.Memory()
	if err != nil {
		return err
	}
	first, snapshots, err := b.captureServer(ctx, pid, 1)
	if err != nil {
		return err
	}
	b.line(filepath.Base(s.path), "heap %s, RSS %s, %d goroutines",
		units.Bytes(snapshots[0].HeapBytes), units.Bytes(own.RSSBytes), snapshots[0].Goroutines)
	b.line("  leakhunt, the first snapshot", "%v", first)

	series, snapshots, err := b.captureServer(ctx, pid, 2+laterSnapshots)
	if err != nil {
		return err
	}
	later := cost{
		wall:         snapshots[len(snapshots)-1].Time.Sub(snapshots[1].Time) / laterSnapshots,
		peakRSSBytes: max(first.peakRSSBytes, series.peakRSSBytes),
	}
	b.line("  leakhunt, each later one", "%v, which is %.2fx the target's", later, ratio(later.peakRSSBytes, own.RSSBytes))
	// The memory estimate is for one graph. A series also holds its earlier snapshots.
	if err := b.checkGuard(ctx, pid, first); err != nil || !b.hasGoref() {
		return err
	}
	peer, err := b.goref(ctx, pid)
	if err != nil {
		return err
	}
	b.line("  goref", "%v", peer)
	b.atLeast("goref's time / the first snapshot's", ratio(peer.wall, first.wall), 5)
	b.atLeast("goref's time / a later one's", ratio(peer.wall, later.wall), 35)
	b.atLeast("goref's peak RSS / leakhunt's", ratio(peer.peakRSSBytes, later.peakRSSBytes), 3)
	return nil
}

// captureServer takes snapshots back to back, and saves them as a user would.
func (b *bench) captureServer(ctx context.Context, pid, count int) (cost, []graphSnapshot, error) {
	folder := b.path("capture")
	defer os.RemoveAll(folder)
	return b.measureGraphs(ctx, count, "capture", "--pid", strconv.Itoa(pid), "-n", strconv.Itoa(count), "--interval", "1ms", "-o", folder)
}
