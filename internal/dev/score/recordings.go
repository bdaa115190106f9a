package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
	render "github.com/leakhunt/leakhunt/report"
)

// recordings are the captures in testdata/recorded.
type recordings struct{ testdata string }

// A recording is the capture of one run.
type recording struct {
	set  string
	mode mode
	run  string
}

func (r recording) String() string { return path.Join(r.set, string(r.mode), r.run) }

const archiveSuffix = ".tar.zst"

func (rs recordings) dir() string { return filepath.Join(rs.testdata, "recorded") }

func (rs recordings) archive(r recording) string {
	return filepath.Join(rs.dir(), r.String()+archiveSuffix)
}

func (rs recordings) list() []recording {
	archives, _ := fs.Glob(os.DirFS(rs.dir()), "*/*/*"+archiveSuffix) // only a bad pattern is an error
	var list []recording
	for _, archive := range archives {
		parts := strings.Split(strings.TrimSuffix(archive, archiveSuffix), "/")
		list = append(list, recording{parts[0], mode(parts[1]), parts[2]})
	}
	return list
}

// answer analyses a recording with this source, and judges it by its label.
func (rs recordings) answer(r recording) (pin, error) {
	opts := options{casesDir: filepath.Join(rs.testdata, r.set), mode: r.mode, replayDir: rs.dir()}
	runs, err := plan(opts)
	if err != nil {
		return pin{}, err
	}
	i := slices.IndexFunc(runs, func(planned run) bool { return planned.name == r.run })
	if i < 0 {
		return pin{}, fmt.Errorf("%s has no label: delete it, or add its case", rs.archive(r))
	}
	rep, err := reportOn(rs.archive(r))
	if err != nil {
		return pin{}, fmt.Errorf("%s: %w", rs.archive(r), err)
	}
	want := runs[i].answer
	return pinOf(rep, recordedTargets(opts).applicable(want.judge(rep)), want), nil
}

// recordedTargets has the checks that each recording must pass.
func recordedTargets(opts options) targets {
	wanted := slices.Clone(opts.targets())
	if opts.mode != modeURL {
		wanted = append(wanted, causeTargets...)
	}
	return wanted
}

// reportOn analyses an archive in this process, so that go test knows to run again when the analyser changes.
func reportOn(archive string) (report, error) {
	capture, err := openArchive(archive)
	if err != nil {
		return report{}, err
	}
	snapshots, err := snapfile.NewDecoder(snapfile.DefaultLimits()).Open(capture, "capture")
	if err != nil {
		return report{}, err
	}
	result := analyze.Analyze(snapshots, analyze.Options{})
	var text strings.Builder
	data, err := json.Marshal(result)
	if err := errors.Join(err, render.Write(&text, result, render.Options{})); err != nil {
		return report{}, err
	}
	rep := parseReport(data, text.String())
	rep.capture = capture
	return rep, nil
}
