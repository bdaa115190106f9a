package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
	render "github.com/leakhunt/leakhunt/report"
)

// Each recording is SET/MODE/RUN.tar.zst, and must pass every check that its set has a target for.
func TestRecordedCapturesKeepTheirAnswers(t *testing.T) {
	archives, _ := filepath.Glob(filepath.Join(testdata, "recorded", "*", "*", "*.tar.zst"))
	if len(archives) == 0 {
		t.Fatal("there are no recordings")
	}
	for _, archive := range archives {
		parts := strings.Split(filepath.ToSlash(strings.TrimSuffix(archive, ".tar.zst")), "/")
		parts = parts[len(parts)-3:]
		t.Run(strings.Join(parts, "/"), func(t *testing.T) {
			t.Parallel()
			opts := options{casesDir: filepath.Join(testdata, parts[0]), mode: mode(parts[1])}
			runs := must(plan(opts))
			r := runs[slices.IndexFunc(runs, func(r run) bool { return r.folder() == parts[2] })]
			rep := reportOn(must(snapfile.Open(unpackRecording(t, archive), snapfile.DefaultLimits())))
			// The label does not say whether a leak can be shown to be endless.
			wanted := slices.DeleteFunc(slices.Clone(opts.targets()), func(t target) bool { return t.check == sure })
			if opts.mode != modeURL {
				wanted = append(wanted, causeTargets...)
			}
			for _, o := range wanted.applicable(judge(r, rep)) {
				if !o.passed {
					t.Errorf("missed %q:\n%s", o.check, rep.text)
				}
			}
		})
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func reportOn(snapshots []*snapshot.Snapshot) (rep report) {
	result := analyze.Analyze(snapshots, analyze.Options{})
	var text bytes.Buffer
	if err := errors.Join(render.Write(&text, result, render.Options{}), json.Unmarshal(must(json.Marshal(result)), &rep)); err != nil {
		return failure(err.Error())
	}
	rep.text = text.String()
	return rep
}

// unpackRecording returns a capture folder. Its files were archived without their gzip,
// so that what the snapshots share is stored once.
func unpackRecording(t *testing.T, archive string) string {
	stream := must(zstd.NewReader(bytes.NewReader(must(os.ReadFile(archive)))))
	defer stream.Close()
	dir := must(os.OpenRoot(t.TempDir()))
	defer dir.Close()
	for files := tar.NewReader(stream); ; {
		h, err := files.Next()
		if errors.Is(err, io.EOF) {
			return dir.Name()
		}
		if must(h, err).Typeflag != tar.TypeReg {
			continue
		}
		name, data := h.Name, must(io.ReadAll(files))
		if filepath.Ext(name) == ".pb" || filepath.Base(name) == "graph.json" {
			var packed bytes.Buffer
			w := must(gzip.NewWriterLevel(&packed, gzip.NoCompression))
			_, err = w.Write(data)
			name, err, data = name+".gz", errors.Join(err, w.Close()), packed.Bytes()
		}
		if err := errors.Join(err, dir.MkdirAll(filepath.Dir(name), 0o700), dir.WriteFile(name, data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}
