// A reporting service offers its exports for a minute from afero's file system in
// memory, and a goroutine deletes the old ones every three minutes. The constructor
// defers the ticker's Stop, so that goroutine waits for ever. The twin's ticks.
package main

import (
	"fmt"
	"path"
	"time"

	"github.com/spf13/afero"

	"fieldcases/harness"
)

const folder = "/exports"

type exporter struct {
	files    afero.Fs
	validFor time.Duration
}

func newExporter(files afero.Fs) *exporter {
	harness.Check(files.MkdirAll(folder, 0o700))
	e := &exporter{files: files, validFor: time.Minute}
	ticker := time.NewTicker(3 * time.Minute)
	if !harness.Fixed {
		defer ticker.Stop()
	}
	go func() {
		for now := range ticker.C {
			e.tidy(now)
		}
	}()
	return e
}

func (e *exporter) tidy(now time.Time) {
	for _, file := range harness.Must(afero.ReadDir(e.files, folder)) {
		if now.Sub(file.ModTime()) > e.validFor {
			harness.Check(e.files.Remove(path.Join(folder, file.Name())))
		}
	}
}

func renderReport() []byte { return harness.Fill(make([]byte, 6000)) }

func (e *exporter) handleExport(n int) {
	name := path.Join(folder, fmt.Sprintf("orders-%06d.csv.gz", n))
	harness.Check(afero.WriteFile(e.files, name, renderReport(), 0o600))
}

func main() {
	harness.Init()
	harness.Run(60, newExporter(afero.NewMemMapFs()).handleExport)
}
