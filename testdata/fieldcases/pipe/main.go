// A goroutine streams each body into its own io.Pipe. The reader wants only the
// first bytes and does not close its end, so the writer blocks for good.
// The twin closes it.
package main

import (
	"io"

	"fieldcases/harness"
)

func brew() []byte {
	return harness.Fill(make([]byte, 16<<10))
}

func pour(w *io.PipeWriter, cask []byte) {
	_, err := w.Write(cask)
	w.CloseWithError(err)
}

func taste(int) {
	r, w := io.Pipe()
	go pour(w, brew())
	if harness.Fixed {
		defer r.Close()
	}
	harness.Must(io.ReadFull(r, make([]byte, 16)))
}

func main() {
	harness.Init()
	harness.Run(200, taste)
}
