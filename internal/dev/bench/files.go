package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

// ordinaryStacks makes a profile of about 100 kB.
const ordinaryStacks = 4600

func (b *bench) largeDiffRow(ctx context.Context) error {
	ours, pair, err := b.diff(ctx, b.scaled(200_000), 1)
	if err != nil {
		return err
	}
	if b.skipSlowPeers {
		b.line("go tool pprof", "not run: slow peers are skipped")
		return nil
	}
	peer, err := b.pprofDiff(ctx, pair)
	if err != nil {
		return err
	}
	b.atLeast("pprof's time / leakhunt's", ratio(peer.wall, ours.wall), 15)
	b.atLeast("pprof's peak RSS / leakhunt's", ratio(peer.peakRSSBytes, ours.peakRSSBytes), 2)
	return nil
}

func (b *bench) smallDiffRow(ctx context.Context) error {
	ours, pair, err := b.diff(ctx, b.scaled(ordinaryStacks), 1)
	if err != nil {
		return err
	}
	peer, err := b.pprofDiff(ctx, pair)
	if err != nil {
		return err
	}
	b.atLeast("pprof's time / leakhunt's", ratio(peer.wall, ours.wall), 1)
	return nil
}

// growingDiffRow has every stack leak, so that each is a candidate.
func (b *bench) growingDiffRow(ctx context.Context) error {
	var costs []cost
	few := b.scaled(10_000)
	for _, stacks := range []int{few, 10 * few} {
		c, _, err := b.diff(ctx, stacks, stacks)
		if err != nil {
			return err
		}
		costs = append(costs, c)
	}
	b.tenfold(costs[0], costs[1])
	return nil
}

// diff writes a pair of profiles and times leakhunt on them.
func (b *bench) diff(ctx context.Context, stacks, leaking int) (cost, [2]string, error) {
	pair := [2]string{b.path("before.pb.gz"), b.path("after.pb.gz")}
	size, err := writePair(pair, stacks, leaking)
	if err != nil {
		return cost{}, pair, err
	}
	b.line(counted(stacks, "stacks"), "%s a file", units.Bytes(size))
	c, err := fastest(ctx, b.leakhunt, "diff", pair[0], pair[1])
	if err == nil {
		b.line("leakhunt diff", "%v", c)
	}
	return c, pair, err
}

// pprofDiff runs pprof's own binary, so that building and finding it is not counted.
func (b *bench) pprofDiff(ctx context.Context, pair [2]string) (cost, error) {
	path, err := exec.CommandContext(ctx, "go", "tool", "-n", "pprof").Output()
	if err != nil {
		return cost{}, fmt.Errorf("go tool -n pprof: %w", err)
	}
	c, err := fastest(ctx, strings.TrimSpace(string(path)), "-top", "-diff_base", pair[0], pair[1])
	if err == nil {
		b.line("go tool pprof -top -diff_base", "%v", c)
	}
	return c, err
}

func (b *bench) snapshotsRow(ctx context.Context) error {
	var costs []cost
	short := b.scaled(100)
	for _, count := range []int{short, 10 * short} {
		folder := b.path(fmt.Sprint("series-", count))
		if err := writeSeries(folder, count); err != nil {
			return err
		}
		c, err := fastest(ctx, b.leakhunt, "analyze", folder)
		if err != nil {
			return err
		}
		b.line("leakhunt analyze, "+counted(count, "snapshots"), "%v", c)
		costs = append(costs, c)
	}
	b.tenfold(costs[0], costs[1])
	return nil
}

func (b *bench) jvmRow(ctx context.Context) error {
	if _, err := exec.LookPath("javac"); err != nil {
		b.line("not run", "javac is not on PATH")
		return nil
	}
	source := filepath.Join("testdata", "jvm")
	if _, err := measure(ctx, nil, "javac", "-d", b.work, "-sourcepath", source, filepath.Join(source, "BigDump.java")); err != nil {
		return err
	}
	return errors.Join(b.analyzeDump(ctx, 100), b.analyzeDump(ctx, 30_000))
}

func (b *bench) analyzeDump(ctx context.Context, queueDepth int) error {
	dump, objects := b.path("heap.hprof"), b.scaled(fullObjects)
	defer os.Remove(dump)
	if _, err := measure(ctx, nil, "java", "-XX:+UseSerialGC", "-cp", b.work, "BigDump", strconv.Itoa(objects), strconv.Itoa(queueDepth), dump); err != nil {
		return err
	}
	info, err := os.Stat(dump)
	if err != nil {
		return err
	}
	b.line(counted(objects, "objects, ")+counted(queueDepth, "deep"), "dump %s", units.Bytes(info.Size()))
	peer, err := measure(ctx, nil, "gzip", "-1", "-c", dump)
	if err != nil {
		return err
	}
	b.line("gzip -1", "%.3f s", peer.wall.Seconds())
	ours, _, err := b.measureGraph(ctx, "analyze", dump)
	if err != nil {
		return err
	}
	b.line("leakhunt analyze", "%v", ours)
	b.atMost("time / gzip's", ratio(ours.wall, peer.wall), 1.2, "x")
	b.atMost("peak RSS / dump", ratio(ours.peakRSSBytes, info.Size()), 2, "x")
	return nil
}
